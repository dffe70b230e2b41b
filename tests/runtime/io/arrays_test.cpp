// tools/record_arrays.py writes the fixtures.

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "runtime/core/error.h"
#include "runtime/io/arrays/data_set.h"
#include "runtime/io/arrays/npy.h"

namespace circlet {
namespace {

const std::string kFolder = "tests/fixtures/arrays/";
const std::vector<double> kGrid{0, 1, 2, 3, 4, 5};
const TensorType kGridType{DType::Float32, {2, 3}};

template <typename Work>
void expect_refusal(std::string_view part, Work work) {
  try {
    work();
    ADD_FAILURE() << "no error about " << part;
  } catch (const Error& error) {
    EXPECT_NE(std::string_view(error.what()).find(part), std::string_view::npos) << error.what();
  }
}

class Scratch : public testing::Test {
 protected:
  Scratch() : folder_(testing::TempDir() + "circlet-arrays-XXXXXX") { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~Scratch() override { std::filesystem::remove_all(folder_); }

  std::string folder_;
};

TEST(Arrays, EveryLayoutThatNumpyWritesGivesTheSameElements) {
  std::string types;
  for (const NamedArray& array : read_arrays(kFolder + "layouts.npz")) {
    EXPECT_EQ(array.tensor.to_reals(), kGrid) << array.name;
    types += array.name + " " + array.tensor.type().text() + " ";
  }
  EXPECT_EQ(types, "plain float32[2, 3] fortran int16[2, 3] big float64[2, 3] both int64[2, 3] half float16[2, 3] ");
  const NamedArray lone = read_arrays(kFolder + "scalar.npy").at(0);
  EXPECT_EQ(lone.name + lone.tensor.type().text() + std::to_string(lone.tensor.integer(0)), "arr_0bool[]1");
}

TEST(Arrays, WhatIsWrittenReadsBack) {
  MemorySink sink;
  write_npz({{"x", Tensor::of_reals(DType::BFloat16, {2, 3}, kGrid)}, {"none", Tensor::zeros(DType::Int64, {0})}},
            sink);
  const std::vector<NamedArray> arrays = read_arrays(sink.take());
  ASSERT_EQ(arrays.size(), 2);
  EXPECT_EQ(arrays[0].tensor.type(), kGridType);
  EXPECT_EQ(arrays[0].tensor.to_reals(), kGrid);
  EXPECT_EQ(npy_header(kGridType).size() % 64, 0);
}

TEST(Arrays, NoNameSteersAPathOrHidesAnother) {
  const Tensor flag = Tensor::zeros(DType::Bool, {});
  for (const char* name : {"../up", "a\\b", "", "x"}) {
    MemorySink sink;
    expect_refusal("cannot be saved", [&] { write_npz({{"x", flag}, {name, flag}}, sink); });
  }
}

TEST(Arrays, AHeaderMayNameItsTypeInAnyOfNumpysWays) {
  const std::string plain(Bytes::map_file(kFolder + "plain.npy").text());
  for (const std::string descr : {"'<f'", "'=f4'", "'float32'"}) {
    std::string changed = plain;
    changed.replace(changed.find("'<f4'"), 5, descr);
    changed[8] = static_cast<char>(changed[8] + descr.size() - 5);
    EXPECT_EQ(read_npy(Bytes::copy(changed)).to_reals(), kGrid) << descr;
  }
  expect_refusal("version 1.1", [&] { read_npy(Bytes::copy(std::string(plain).replace(7, 1, "\1"))); });
}

TEST(Arrays, NearMissesSayWhatTheFileIs) {
  expect_refusal("pickled", [] { read_arrays(kFolder + "objects.npz"); });
  expect_refusal("Git LFS", [] { read_arrays(Bytes::copy("version https://git-lfs.github.com/spec/v1")); });
  expect_refusal("swapped", [] { read_arrays("tests/fixtures/circle/int8-tflite/int8.tflite"); });
  const Bytes whole = Bytes::map_file(kFolder + "plain.npy");
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_THROW(read_npy(whole.slice(0, size)), Error) << size;
}

TEST(DataSets, Hdf5InOnesLayoutIsReadASampleAtATime) {
  const DataSet data = open_data_set(kFolder + "typed.h5", {});
  ASSERT_EQ(data.names.size(), 2);
  const std::vector<NamedArray> second = data.read(1);
  ASSERT_EQ(second.size(), 3);
  EXPECT_EQ(second[0].tensor.type(), kGridType);
  EXPECT_EQ(second[0].tensor.to_reals(), (std::vector<double>{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(second[1].tensor.dtype(), DType::Bool);
  EXPECT_EQ(second[1].tensor.to_reals(), (std::vector<double>{0, 0, 1, 1, 1, 1}));
  EXPECT_EQ(second[2].tensor.dtype(), DType::Int64);
  EXPECT_EQ(open_data_set(kFolder + "raw.h5", {kGridType}).read(0).at(0).tensor.to_reals(), kGrid);
  expect_refusal("raw.h5, sample 0", [] { open_data_set(kFolder + "raw.h5", {{DType::Float32, {5}}}).read(0); });
  expect_refusal("no sample", [] { open_data_set(kFolder + "empty.h5", {}); });
}

TEST(Hdf5, DataInOtherFilesIsRefused) {
  const DataSet data = open_data_set(kFolder + "external.h5", {});
  expect_refusal("another file", [&] { data.read(0); });
  expect_refusal("another file", [&] { data.read(1); });
}

TEST(Hdf5, UnusualStorageIsReadOrNamed) {
  const DataSet data = open_data_set(kFolder + "unusual.h5", {});
  expect_refusal("lzf", [&] { data.read(0); });
  expect_refusal("a type that no model takes", [&] { data.read(1); });  // an enumeration that is not bool
  expect_refusal("another file", [&] { data.read(2); });                // before that file is looked for
  EXPECT_EQ(data.read(3).at(0).tensor.to_reals(), kGrid);
}

TEST_F(Scratch, AFolderIsReadInNumericOrder) {
  expect_refusal("no sample", [&] { open_data_set(folder_, {}); });
  for (const char* name : {"/10.npy", "/9.npy"}) std::filesystem::copy(kFolder + "plain.npy", folder_ + name);
  write_file(folder_ + "/notes.txt", "no sample");
  const DataSet data = open_data_set(folder_, {});
  EXPECT_EQ(data.names, (std::vector{folder_ + "/9.npy", folder_ + "/10.npy"}));
  EXPECT_EQ(data.read(1).at(0).tensor.to_reals(), kGrid);
}

TEST_F(Scratch, RawFilesAreNumberedFromZeroAndHoldBareBytes) {
  const Tensor flags = Tensor::of_integers(DType::Int16, {2}, {1, 258});
  write_raw_files({Tensor::of_reals(DType::Float32, {2, 3}, kGrid), flags}, folder_ + "/m.input");
  EXPECT_EQ(Bytes::map_file(folder_ + "/m.input1").text(), std::string_view("\1\0\2\1", 4));
  EXPECT_EQ(open_data_set(folder_ + "/m.input", {kGridType, flags.type()}).read(0).at(0).tensor.to_reals(), kGrid);
  expect_refusal("m.input1", [&] { open_data_set(folder_ + "/m.input", {kGridType, kGridType}).read(0); });
}

TEST_F(Scratch, ADamagedHdf5FileIsRefused) {
  write_file(folder_ + "/cut.h5", Bytes::map_file(kFolder + "typed.h5").text().substr(0, 3000));
  expect_refusal("truncated", [&] { open_data_set(folder_ + "/cut.h5", {}); });
}

// The library crashes on some of these, in the versions that Debian has.
TEST_F(Scratch, NoDamageToAnHdf5FileEndsTheProgram) {
  const std::string whole(Bytes::map_file(kFolder + "typed.h5").text());
  int refused = 0;
  for (std::size_t at = 800; at < 4000; at += 7) {
    if (whole[at] == 0 && whole[at - 1] == 0) continue;
    std::ofstream(folder_ + "/bad.h5") << std::string(whole).replace(at, 2, "\xff\xff");
    try {
      open_data_set(folder_ + "/bad.h5", {}).read(0);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(Hdf5, AnArrayThatSuitsNoInputIsNamedUnread) {
  expect_refusal("has the shape [2, 3]", [] { open_data_set(kFolder + "typed.h5", {{DType::Float32, {5}}}).read(0); });
}

}  // namespace
}  // namespace circlet
