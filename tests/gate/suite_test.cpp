#include "gate/suite.h"

#include "gate/records.h"
#include "tests/gate/folder.h"

namespace circlet::gate {
namespace {

using Strings = std::vector<std::string>;

class Suite : public InFolder {
 protected:
  std::vector<Case> read(std::string_view text) const { return read_suite(write("suite.toml", text)); }

  Strings names(std::string_view text) const {
    Strings found;
    for (const Case& one : read(text)) found.push_back(one.name);
    return found;
  }
};

TEST_F(Suite, ExpandsPatterns) {
  for (const char* name : {"a.pt2", "m/b.pt2", "m/n/c.pt2", "m/n/old.pt2", ".hidden/d.pt2", "m/._b.pt2"}) write(name);
  EXPECT_EQ(names("[[case]]\nsource = '**/*.pt2'\nexclude = 'm/*/old*'"), (Strings{"a.pt2", "m/b.pt2", "m/n/c.pt2"}));
  EXPECT_EQ(names("[[case]]\nsource = 'm/**'"), (Strings{"m", "m/n"}));
  EXPECT_EQ(names("[[case]]\nsource = '**/n/c.pt2'"), Strings{"m/n/c.pt2"});
  EXPECT_EQ(names("[[case]]\nsource = './m/?.pt2'\ncandidate = '{dir}/{stem}.circle'"),
            Strings{"m/b.pt2 vs m/b.circle"});
  EXPECT_EQ(names("[[case]]\nsource = 'm/n/*'\nname = '{dirname}-{stem}'"), (Strings{"n-c", "n-old"}));
  EXPECT_EQ(names("[[case]]\nsource = 'm/n/*'\nname = 'x'"), (Strings{"x: m/n/c.pt2", "x: m/n/old.pt2"}));
}

TEST_F(Suite, FollowsLinkedFoldersButNotInACircle) {
  const std::filesystem::path top = folder_of(write("suite.toml"));
  for (const char* name : {"m/a.pt2", "store/b.pt2"}) write(name);
  std::filesystem::create_symlink("../store", top / "m/linked");
  std::filesystem::create_symlink("../m", top / "store/back");
  EXPECT_EQ(names("[[case]]\nsource = 'm/**/*.pt2'"), (Strings{"m/a.pt2", "m/linked/b.pt2"}));
}

TEST_F(Suite, KeepsTheWrittenOrderOfRules) {
  const Case one = read("[[case]]\nsource = 'a'\nlayer = {z.a = 'int16', B = 'float', z.b = 'int8'}")[0];
  EXPECT_EQ(one.verify.conversion.quantization.layers, (Strings{"z.a=int16", "B=float", "z.b=int8"}));
}

TEST_F(Suite, MakesACaseOfEachCandidateAndAListOfInputs) {
  for (const char* name : {"a[1].pt2", "a[1]-x.circle", "a[1]-y.circle", "a1-z.circle", "1.npz", "2.npz"}) write(name);
  const auto cases = read("[[case]]\nsource = 'a[1].pt2'\ncandidate = '{stem}-*.circle'\ninputs = '*.npz'");
  ASSERT_EQ(cases.size(), 2);
  EXPECT_EQ(cases[1].candidate, "a[1]-y.circle");
  EXPECT_EQ(cases[1].verify.inputs, (Strings{"1.npz", "2.npz"}));
}

TEST_F(Suite, TellsApartCasesThatShareASource) {
  EXPECT_EQ(names("case = [{source = 'a'}, {source = 'a'}, {source = 'a', target = 'onert'}, {source = 'a'}]"),
            (Strings{"a", "a #2", "a #3", "a (target=onert)"}));
}

TEST_F(Suite, SettingsReachTheWorker) {
  const Case one = decode_job(encode_job(read(R"(
    [defaults]
    seed = 4
    target = "luci"
    timeout = 7
    [[case]]
    source = "a.pt2"
    target = "onert"
    nhwc-inputs = true
    single_call = true
    atol = 1
    keep_output = [1, "mask"]
    range = {x = [-0.5, 2]}
    waive.block.gelu = "meant"
    max_loop_iterations = 5)")[0]));
  EXPECT_EQ(one.verify.seed, 4);
  EXPECT_EQ(one.verify.conversion.target, "onert");
  EXPECT_EQ(one.time_limit(), 7);
  EXPECT_TRUE(one.verify.nhwc_inputs && one.verify.single_call && !one.verify.nhwc_outputs);
  EXPECT_EQ(one.verify.atol, 1.0);
  EXPECT_FALSE(one.verify.rtol);
  EXPECT_EQ(one.verify.kept_outputs, (Strings{"1", "mask"}));
  EXPECT_EQ(one.verify.ranges, Strings{"x=-0.5:2"});
  EXPECT_EQ(one.verify.waivers, Strings{"block.gelu=meant"});
  EXPECT_EQ(one.bounds.loop_iterations, 5);
}

TEST_F(Suite, RefusesMistakesByLine) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"[[case]]\nsource = 'a'\n\ncanddate = 'b'", "line 4: unknown key 'canddate'; did you mean 'candidate'?"},
      {"[defaults]\r\nSeed = 1", "line 2: unknown key 'Seed'; did you mean 'seed'?"},
      {"\n[[cases]]", "line 2: unknown key 'cases'; did you mean 'case'?"},
      {"seed = 1", "line 1: 'seed' belongs under [[case]] or [defaults]"},
      {"[case]\nsource = 'a'", "line 1: each case starts with [[case]]"},
      {"version = 2", "version 1 only"},
      {"# nothing", "has no case"},
      {"\n[[case]]\nseed = 1", "line 2: the case has no source"},
      {"[[case]]\nsource = '*.pt2'", "line 1: no file matches '*.pt2'"},
      {"[[case]]\nsource = '*.toml'\nexclude = '*'", "is excluded"},
      {"[[case]]\nsource = 'a'\nseed = '1'", "line 3: 'seed' takes an integer, not a string"},
      {"[[case]]\nsource = 'a'\ncandidate = ''", "line 3: 'candidate' is empty"},
      {"[[case]]\nsingle_call = true\nsingle-call = false", "is set twice"},
      {"[[case]]\nsource = 'a'\ntarget = 'onnx'", "not 'onnx'"},
      {"[[case]]\nsource = 'a'\ntimeout = nan", "positive number"},
      {"[[case]]\nsource = 'a'\nslack = {operator = 1}", "did you mean 'operators'?"},
      {"[[case]]\nsource = 'a'\nslack = {error = '5%'}", "such as 0.02"},
      {"[[case]]\nsource = \"models\\a.pt2\"", "forward slashes"},
      {"case = [{source = 'a', name = 'x'}, {source = 'b', name = 'x'}]", "named 'x' too"},
      {"case = [{source = 'a', json = 'x'}, {source = 'b', json = 'x'}]", "more than one case writes 'x'"},
  };
  for (const auto& mistake : mistakes) expect_refusal([&] { read(mistake.first); }, mistake.second);
}

}  // namespace
}  // namespace circlet::gate
