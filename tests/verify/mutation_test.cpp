// Alters options, constants and wiring of right Circle files. Whether a mutant changes a result is decided by plain
// runs of the two files, which share nothing with the checker's probes, noise or pairing.
#include <algorithm>
#include <cstdlib>
#include <random>

#include "commands/kernel_set.h"
#include "commands/load.h"
#include "runtime/exec/session.h"
#include "tests/verify/random_programs.h"
#include "tests/verify/support.h"

namespace circlet::verify {
namespace {

using Generator = std::mt19937_64;

template <typename Items>
auto& one_of(Items& items, Generator& random) {
  return items[random() % items.size()];
}

std::string mutate_option(Node& node, Generator& random) {
  std::vector<Attributes::Entry> options(node.attributes.begin(), node.attributes.end());
  if (options.empty()) return {};
  const auto [name, old] = one_of(options, random);
  Attribute changed = old;
  if (old.is<bool>()) changed = !old.boolean();
  if (old.is<std::int64_t>()) changed = old.integer() + 1;
  if (old.is<double>()) changed = old.real() * (name == "epsilon" ? 10 : 1.01);
  if (name == "fused_activation_function") changed = old.string() == "RELU" ? "RELU6" : "RELU";
  if (name == "mode" && node.op == "MIRROR_PAD") changed = old.string() == "REFLECT" ? "SYMMETRIC" : "REFLECT";
  node.attributes.set(name, changed);
  return changed == old ? "" : "option " + name;
}

std::string mutate_constant(Model& model, Node& node, Generator& random) {
  const std::size_t slot = random() % node.inputs.size();
  if (node.inputs[slot] == kNoValue) return {};
  const Tensor constant = model.entry().value(node.inputs[slot]).constant;
  if (constant.size() == 0) return {};
  const auto position = static_cast<std::int64_t>(random() % constant.size());
  const std::array<double, 4> factors = {-1, 0, 1.001, 2};
  if (is_floating(constant.dtype())) {
    change_constant(model, node, slot, position, one_of(factors, random));
  } else {
    change_constant(model, node, slot, position, 1, constant.real(position) > 0 ? -1 : 1);
  }
  return fmt::format("element {} of operand {}", position, slot);
}

std::string mutate_wiring(Model& model, std::size_t position, Generator& random) {
  Graph& graph = model.entry();
  ValueId& input = one_of(graph.nodes[position].inputs, random);
  if (input == kNoValue) return {};
  std::vector<ValueId> others = graph.inputs;
  for (std::size_t i = 0; i < position; ++i)
    others.insert(others.end(), graph.nodes[i].outputs.begin(), graph.nodes[i].outputs.end());
  std::erase_if(others, [&](ValueId id) { return id == input || graph.value(id).type != graph.value(input).type; });
  if (others.empty()) return {};
  input = one_of(others, random);
  return "wired to " + graph.value(input).name;
}

std::vector<Tensor> run(const Model& model, const std::vector<Tensor>& inputs) {
  return Session(model, reference_kernels(Dialect::Circle), {}, {.precision = Precision::Float64}).call(inputs);
}

bool differ(const Tensor& right, const Tensor& mutant) {
  if (right.type() != mutant.type()) return true;
  double largest = 0;
  double furthest = 0;
  for (std::int64_t i = 0; i < right.size(); ++i) {
    if (!std::isfinite(right.real(i))) continue;
    if (!std::isfinite(mutant.real(i))) return true;
    largest = std::max(largest, std::abs(right.real(i)));
    furthest = std::max(furthest, std::abs(right.real(i) - mutant.real(i)));
  }
  return furthest > 1e-5 * largest;
}

bool changes_a_result(const Model& right, const Model& mutant, const std::vector<Tensor>& samples, Generator& random) {
  for (const double scale : {1.0, 10.0}) {
    std::vector<Tensor> inputs;
    for (const Tensor& sample : samples) {
      inputs.push_back(sample.clone());
      for (std::int64_t i = 0; is_floating(sample.dtype()) && i < sample.size(); ++i) {
        inputs.back().set_real(i, std::normal_distribution<double>(0, scale)(random));
      }
    }
    const std::vector<Tensor> expected = run(right, inputs);
    const std::vector<Tensor> actual = run(mutant, inputs);
    if (!std::equal(expected.begin(), expected.end(), actual.begin(), std::not_fn(differ))) return true;
  }
  return false;
}

class Mutants : public testing::TestWithParam<const char*> {};

TEST_P(Mutants, AreCaughtWheneverAResultChanges) {
  const Model source = load_model(GetParam());
  const Model right = conversion_of(source);
  const int first_seed = number_from("CIRCLET_SEED", 0);
  const int wanted = number_from("CIRCLET_MUTANTS", 12);
  int caught = 0;
  int blamed_rightly = 0;
  for (int seed = first_seed; caught < wanted && seed < first_seed + 50 * wanted; ++seed) {
    Generator random(seed);
    Model mutant = right;
    const std::size_t position = random() % mutant.entry().nodes.size();
    Node& node = mutant.entry().nodes[position];
    const std::string change = seed % 3 == 0   ? mutate_option(node, random)
                               : seed % 3 == 1 ? mutate_constant(mutant, node, random)
                                               : mutate_wiring(mutant, position, random);
    try {
      if (change.empty() || !changes_a_result(right, through_bytes(mutant), source.sample_inputs, random)) continue;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Undefined) continue;  // no longer a well-formed model
    }
    const Report report = check(source, mutant);
    const std::string which = fmt::format("CIRCLET_SEED={}: {} of {} '{}'\n", seed, change, node.op, node.name);
    ASSERT_FALSE(report.equivalent()) << which << report;
    ++caught;
    const Names names = blamed(report);
    const auto is_blamed = [&](const Origin& origin) {
      return std::count(names.begin(), names.end(), origin.node) > 0;
    };
    if (std::any_of(node.origins.begin(), node.origins.end(), is_blamed)) {
      ++blamed_rightly;
    } else if (std::getenv("CIRCLET_MUTANTS") != nullptr) {
      std::cout << which << report;
    }
  }
  EXPECT_EQ(caught, wanted);
  // A changed transposition or reshape may first show in the node that reads it.
  EXPECT_GE(4 * blamed_rightly, 3 * caught);
}

INSTANTIATE_TEST_SUITE_P(Files, Mutants,
                         testing::Values("examples/demo/model.pt2", "tests/fixtures/verify/encoder.pt2",
                                         "tests/fixtures/programs/convolutions/model.pt2",
                                         "tests/fixtures/programs/norms/model.pt2",
                                         "tests/fixtures/programs/pools/model.pt2",
                                         "tests/fixtures/programs/activations/model.pt2"));

}  // namespace
}  // namespace circlet::verify
