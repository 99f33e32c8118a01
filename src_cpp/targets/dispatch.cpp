#include "targets/dispatch.hpp"

namespace csdr {
namespace {

std::atomic<const Target*>& selection() {
  static std::atomic<const Target*> target{supported_targets().front()};
  return target;
}

}  // namespace

std::vector<const Target*> supported_targets() {
  std::vector<const Target*> targets;
#ifdef CSDR_X86_TARGETS
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
    targets.push_back(&kAvx512Target);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    targets.push_back(&kAvx2Target);
  }
#endif
  targets.push_back(&kPortableTarget);
  return targets;
}

void use_target(const std::string& name) {
  std::string names;
  for (const Target* target : supported_targets()) {
    if (name == target->name) return selection().store(target);
    names += std::string(names.empty() ? "" : ", ") + target->name;
  }
  throw std::invalid_argument("The SIMD path '" + name + "' cannot run here; use one of " + names);
}

const Target& active_target() { return *selection(); }

const Solver& solver_for(const Sample& sample, const Method& method) {
  constexpr Index kMostLaneColumns = 160, kLargestEigenproblem = 80, kMostMoments = 1 << 21;
  const Layout& layout = sample.layout;
  const Index rank = sample.whitening.root.rows;
  // What counts is the eigenproblem that is solved again for each xi.
  const bool of_means = method.envelope == Envelope::none
                            ? method.kernel.formula == Formula::sir
                            : !method.second_order && method.envelope != Envelope::soft;
  const Index eigenproblem =
      of_means ? std::min(rank, std::max(layout.y.count, layout.joint.count)) : rank;
  const bool fits = sample.moments.shape.width <= kMostLaneColumns &&
                    eigenproblem <= kLargestEigenproblem &&
                    sample.moments.shape.size() <= kMostMoments;
  return fits ? active_target().solver : kLapackSolver;
}

bool project(const Table& table, const double* mean, const double* components, Index count,
             double* scores, Team& team) {
  const Index step = span_rows(table), task_rows = 32 * step;
  std::vector<Scratch> scratch(team.size());
  std::atomic<bool> finite{true};
  team.parallel_for(divide_up(table.rows, task_rows), [&](Index task, Index worker) {
    const Index end = std::min(table.rows, (task + 1) * task_rows);
    for (Index first = task * task_rows; first < end; first += step) {
      const Index rows = std::min(step, end - first);
      double* out = scores + first * count;
      row_kernels().project(read_rows(table, first, rows, scratch[worker].span), rows,
                            table.columns, mean, components, count, out, scratch[worker].staged);
      if (!std::all_of(out, out + rows * count, [](double x) { return std::isfinite(x); })) {
        finite = false;
      }
    }
  });
  return finite;
}

}  // namespace csdr
