// CIRCLET_PROGRAMS=5000 makes this the long run, and CIRCLET_SEED says where it begins.
#include "tests/verify/random_programs.h"

#include "commands/kernel_set.h"
#include "runtime/exec/session.h"
#include "tests/verify/support.h"
#include "verify/compare/deviation.h"

namespace circlet::verify {
namespace {

using Edit = RandomProgram::Edit;

// By plain runs of the two programs, which share nothing with the checker's segments, bounds or noise.
bool some_input_shows(const Model& right, const Model& wrong, std::uint64_t seed) {
  constexpr int kCalls = 60, kRepeats = 10;
  std::mt19937_64 random(seed);
  Session first(right, reference_kernels(Dialect::Aten), {}, {}),
      second(wrong, reference_kernels(Dialect::Aten), {}, {});
  std::vector<Tensor> inputs;
  for (int call = 0; call < kCalls; ++call) {
    // The last few are the same, so that a state grows.
    if (call < kCalls - kRepeats) inputs = random_inputs(random);
    const std::vector<double> expected = first.call(inputs)[0].to_reals(), actual = second.call(inputs)[0].to_reals();
    double largest = 0, furthest = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      largest = std::max(largest, std::abs(expected[i]));
      furthest = std::max(furthest, std::abs(expected[i] - actual[i]));
    }
    if (furthest > 1e-3 * largest) return true;
  }
  return false;
}

// The long run has found these: a centred row that is all but its norm, a clamp that one channel reaches, and a select.
TEST(RandomPrograms, TheHardestKeepTheirVerdicts) {
  for (const std::uint64_t seed : {767, 1109, 1725, 3382}) {
    const bool is_wrong = seed % 2 == 0;
    const RandomProgram source(seed, Edit::None), edited(seed, is_wrong ? Edit::Wrong : Edit::Right);
    EXPECT_EQ(check(source.model, conversion_of(edited.model)).equivalent(), !is_wrong) << "CIRCLET_SEED=" << seed;
  }
}

TEST(RandomPrograms, NoWrongEditPassesAndNoRightRewriteFails) {
  const int wanted = number_from("CIRCLET_PROGRAMS", 40);
  int wrong = 0, right = 0, blamed_rightly = 0;
  for (auto seed = static_cast<std::uint64_t>(number_from("CIRCLET_SEED", 0)); wrong + right < wanted; ++seed) {
    const bool is_wrong = seed % 2 == 0;
    const RandomProgram source(seed, Edit::None), edited(seed, is_wrong ? Edit::Wrong : Edit::Right);
    if (is_wrong && !some_input_shows(source.model, edited.model, seed)) continue;
    const std::string which =
        fmt::format("CIRCLET_SEED={}: {} {}\n", seed, is_wrong ? "wrong" : "right", source.edited_step);
    SCOPED_TRACE(which);
    Report report;
    EXPECT_NO_THROW(report = check(source.model, conversion_of(edited.model)));
    EXPECT_EQ(report.equivalent(), !is_wrong) << report;
    ++(is_wrong ? wrong : right);
    const Names names = blamed(report);
    const auto is_edited = [&](const std::string& name) { return source.edited_nodes.contains(name); };
    blamed_rightly += is_wrong && std::any_of(names.begin(), names.end(), is_edited) ? 1 : 0;
  }
  std::cout << wrong << " wrong edits, of which " << blamed_rightly << " are blamed on their step; " << right
            << " right rewrites\n";
  EXPECT_GE(10 * blamed_rightly, 9 * wrong);
}

}  // namespace
}  // namespace circlet::verify
