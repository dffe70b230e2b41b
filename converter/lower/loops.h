#pragma once

#include <deque>
#include <functional>

#include "converter/lower/arguments.h"

namespace circlet::converter {

// Graphs that lowerings add. They are numbered after those of the source.
struct AddedGraphs {
  std::size_t first_index = 0;
  std::deque<GraphEditor> editors;
};

// The body is another graph, so it may use only the values that it is handed. It returns the next `carried`.
using LoopBody = std::function<Exprs(const Size& step, const Exprs& carried, const Exprs& fixed)>;

// A loop may also end early, as soon as the first value that it carries, a bool, is false.
enum class Until { CountIsReached, FirstIsFalse };

// A WHILE that runs `body` for each step from 0 to `count` - 1. Gives the last `carried`.
Exprs repeated(Arguments& args, const Size& count, const Exprs& carried, const Exprs& fixed, const LoopBody& body,
               Until until = Until::CountIsReached);

// `rows` with `row` at this position along its first axis.
Expr with_row(Expr rows, const Size& position, Expr row);

}  // namespace circlet::converter
