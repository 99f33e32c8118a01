#include "core/table.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace csdr {
namespace {

template <class T>
double read(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof value);  // NumPy arrays need not be aligned
  return static_cast<double>(value);
}

constexpr Index kTogether = 8;

// Consecutive columns of one type, from one block or from several.
struct Columns {
  const char* first_row[kTogether];
  Index row_stride;
  Element element;
  Index count = 0;
};

// Walks several columns at once, so that each row of the output gets whole cache lines.
template <class T, Index kColumns = kTogether>
void convert_columns(Columns columns, Index rows, double* out, Index stride) {
  if constexpr (kColumns > 1) {
    if (columns.count < kColumns)
      return convert_columns<T, kColumns - 1>(columns, rows, out, stride);
  }
  Index i = 0;
  // Two adjacent rows at a time, which the compiler transposes in registers.
  for (; i + 2 <= rows && columns.row_stride == sizeof(T); i += 2) {
    T pairs[kColumns][2];
    for (Index j = 0; j < kColumns; ++j) {
      std::memcpy(pairs[j], columns.first_row[j] + i * sizeof(T), sizeof pairs[j]);
    }
    for (Index k = 0; k < 2; ++k) {
      for (Index j = 0; j < kColumns; ++j) out[(i + k) * stride + j] = pairs[j][k];
    }
  }
  for (; i < rows; ++i) {
    for (Index j = 0; j < kColumns; ++j) {
      out[i * stride + j] = read<T>(columns.first_row[j] + i * columns.row_stride);
    }
  }
}

template <class T>
void convert_rows(const Block& block, Index first, Index rows, double* out, Index stride) {
  const Index columns = block.columns;
  for (Index i = 0; i < rows; ++i) {
    const char* from = block.data + (first + i) * block.row_stride;
    for (Index j = 0; j < columns; ++j) out[i * stride + j] = read<T>(from + j * sizeof(T));
  }
}

// Calls visit with a value of the element's type.
template <class Visit>
void with_type(Element element, const Visit& visit) {
  switch (element) {
    case Element::float64: return visit(double{});
    case Element::float32: return visit(float{});
    case Element::int64: return visit(std::int64_t{});
    case Element::int32: return visit(std::int32_t{});
    case Element::uint8: return visit(std::uint8_t{});
  }
}

void convert(const Table& table, Index first, Index rows, double* out, Index stride) {
  Columns waiting{};
  const auto flush = [&] {
    if (waiting.count == 0) return;
    with_type(waiting.element,
              [&](auto type) { convert_columns<decltype(type)>(waiting, rows, out, stride); });
    out += std::exchange(waiting.count, 0);
  };
  for (const Block& block : table.blocks) {
    with_type(block.element, [&](auto type) {
      if (block.column_stride == sizeof type && block.columns > 1) {
        flush();
        convert_rows<decltype(type)>(block, first, rows, out, stride);
        out += block.columns;
        return;
      }
      if (block.element != waiting.element || block.row_stride != waiting.row_stride) flush();
      waiting.element = block.element;
      waiting.row_stride = block.row_stride;
      for (Index j = 0; j < block.columns; ++j) {
        waiting.first_row[waiting.count++] =
            block.data + first * block.row_stride + j * block.column_stride;
        if (waiting.count == kTogether) flush();
      }
    });
  }
  flush();
}

bool is_read_in_place(const Table& table) {
  constexpr Index kSize = sizeof(double);
  const Block& block = table.blocks.front();
  return table.blocks.size() == 1 && block.element == Element::float64 &&
         (block.column_stride == kSize || block.columns == 1) && block.row_stride % kSize == 0 &&
         reinterpret_cast<std::uintptr_t>(block.data) % kSize == 0;
}

}  // namespace

RowSpan read_rows(const Table& table, Index first, Index count, std::vector<double>& buffer) {
  if (is_read_in_place(table)) {
    const auto* data = reinterpret_cast<const double*>(table.blocks[0].data);
    const Index stride = table.blocks[0].row_stride / Index{sizeof(double)};
    if (table.order) return {data, stride, table.order + first};
    return {data + first * stride, stride};
  }
  const Index stride = table.columns | 1;  // a power of two would map a column to one cache set
  if (length(buffer) < count * stride) buffer.resize(count * stride);
  if (!table.order) convert(table, first, count, buffer.data(), stride);
  for (Index i = 0, run = 1; table.order && i < count; i += run) {
    const Index* rows = table.order + first + i;
    for (run = 1; i + run < count && rows[run] == rows[0] + run;) ++run;
    convert(table, rows[0], run, buffer.data() + i * stride, stride);
  }
  return {buffer.data(), stride};
}

Index span_rows(const Table& table) {
  return std::clamp<Index>(32768 / table.columns, 64, kMostSpanRows);
}

}  // namespace csdr
