#include "runtime/core/child_process.h"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>

#include "runtime/core/error.h"

namespace circlet {
namespace {

TEST(ChildProcess, RunsAProgramOnItsInput) {
  ChildProcess child({"sh", "-c", "cat; echo complaint >&2; exit 3"}, "given");
  const int status = child.wait();
  EXPECT_EQ(WEXITSTATUS(status), 3);
  EXPECT_EQ(child.output().text(), "given");
  EXPECT_EQ(child.errors().text(), "complaint\n");
  EXPECT_THROW(ChildProcess({"/no/such/program"}, ""), Error);
}

TEST(ChildProcess, KeepsACrashToItself) {
  const int status = ChildProcess([](Sink&) { std::raise(SIGSEGV); }).wait();
  EXPECT_TRUE(WIFSIGNALED(status));
}

}  // namespace
}  // namespace circlet
