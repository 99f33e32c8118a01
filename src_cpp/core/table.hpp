// X as users hold it: blocks of columns, each with its own type and strides, never copied whole.
#pragma once

#include "core/types.hpp"

namespace csdr {

enum class Element { float64, float32, int64, int32, uint8 };

struct Block {
  const char* data;
  Element element;
  Index columns;
  Index row_stride;  // in bytes
  Index column_stride;
};

struct Table {
  std::vector<Block> blocks;
  Index rows = 0;
  Index columns = 0;
  const Index* order = nullptr;  // if set, row i is row order[i] of the blocks
};

struct RowSpan {
  const double* data;
  Index stride;
  const Index* order = nullptr;

  const double* operator[](Index row) const { return data + (order ? order[row] : row) * stride; }
};

// Rows [first, first + count) as doubles: in place if the table holds them so, else in `buffer`.
RowSpan read_rows(const Table& table, Index first, Index count, std::vector<double>& buffer);

// How many rows to read at once, so that a converted span stays in cache.
Index span_rows(const Table& table);
constexpr Index kMostSpanRows = 512;

}  // namespace csdr
