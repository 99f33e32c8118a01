#include "table.hpp"

#include <algorithm>
#include <cstring>

namespace csdr {
namespace {

template <class T>
double read(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof value);  // NumPy arrays need not be aligned
  return static_cast<double>(value);
}

// Walks several columns at once, so that each row of the output gets whole cache lines.
template <class T, Index kColumns>
void convert_columns(const Block& block, const char* from, Index count, double* out, Index stride) {
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < kColumns; ++j) {
      out[i * stride + j] = read<T>(from + i * block.row_stride + j * block.column_stride);
    }
  }
}

template <class T>
void convert(const Block& block, Index first, Index count, double* out, Index stride) {
  constexpr Index kSize = sizeof(T), kTogether = 8;
  const Index columns = block.columns;
  if (block.order || (block.column_stride == kSize && columns > 1)) {
    for (Index i = 0; i < count; ++i) {
      const Index row = block.order ? block.order[first + i] : first + i;
      const char* from = block.data + row * block.row_stride;
      for (Index j = 0; j < columns; ++j) out[i * stride + j] = read<T>(from + j * kSize);
    }
    return;
  }
  const char* from = block.data + first * block.row_stride;
  Index j = 0;
  for (; j + kTogether <= columns; j += kTogether) {
    convert_columns<T, kTogether>(block, from + j * block.column_stride, count, out + j, stride);
  }
  for (; j < columns; ++j) {
    convert_columns<T, 1>(block, from + j * block.column_stride, count, out + j, stride);
  }
}

bool holds_rows_of_doubles(const Block& block) {
  constexpr Index kSize = sizeof(double);
  return block.element == Element::float64 && !block.order && block.column_stride == kSize &&
         block.row_stride % kSize == 0 && reinterpret_cast<std::uintptr_t>(block.data) % kSize == 0;
}

auto converter(Element element) {
  switch (element) {
    case Element::float32: return convert<float>;
    case Element::int64: return convert<std::int64_t>;
    case Element::int32: return convert<std::int32_t>;
    case Element::uint8: return convert<std::uint8_t>;
    default: return convert<double>;
  }
}

}  // namespace

RowSpan read_rows(const Table& table, Index first, Index count, std::vector<double>& buffer) {
  if (table.blocks.size() == 1 && holds_rows_of_doubles(table.blocks[0])) {
    const Block& block = table.blocks[0];
    return {reinterpret_cast<const double*>(block.data + first * block.row_stride),
            block.row_stride / Index{sizeof(double)}};
  }
  const Index stride = table.columns | 1;  // a power of two would map a column to one cache set
  if (length(buffer) < count * stride) buffer.resize(count * stride);
  double* out = buffer.data();
  for (const Block& block : table.blocks) {
    converter(block.element)(block, first, count, out, stride);
    out += block.columns;
  }
  return {buffer.data(), stride};
}

Index span_rows(const Table& table) { return std::clamp<Index>(32768 / table.columns, 64, 512); }

}  // namespace csdr
