#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include "gate/paths.h"
#include "runtime/core/error.h"

namespace circlet::gate {

// A test with a folder of its own.
class InFolder : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, std::string_view content = "") const {
    write_in_new_folder(inside(folder_, name), content);
    return inside(folder_, name);
  }

  template <typename Work>
  static void expect_refusal(const Work& work, const std::string& cause) {
    try {
      work();
      ADD_FAILURE() << "no error, where one should say: " << cause;
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
    }
  }

 private:
  std::string folder_ = testing::TempDir() + "circlet-gate-XXXXXX";
};

}  // namespace circlet::gate
