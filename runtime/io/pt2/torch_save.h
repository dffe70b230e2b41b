#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/core/tensor.h"
#include "runtime/io/pt2/pickle.h"
#include "runtime/io/pt2/wrapped_weights.h"
#include "runtime/io/zip_archive.h"

namespace circlet::pt2 {

// What `torch.save` wrote: a zip of one pickle and the storages of its tensors.
class TorchSave {
 public:
  // A tensor, or a Python number as a tensor of rank 0.
  struct Leaf {
    Tensor tensor;
    bool is_number = false;
    // For a leaf within the attributes of an object: the outermost such object, and the way from there, as "_left_0".
    std::optional<Pickle::Id> object;
    std::string path;
  };

  explicit TorchSave(const Bytes& bytes);

  Tensor tensor() { return tensor_at(pickle_.root); }  // where one tensor was saved
  Tensor tensor_named(std::string_view name);          // where a dictionary was saved
  std::vector<Leaf> leaves();                          // in the order that PyTorch flattens Python's containers
  InnerTensors inner_tensors();                        // where one tensor was saved; none unless it is of a subclass

 private:
  const std::vector<Pickle::Id>& arguments(Pickle::Id call, std::size_t at_least) const;
  Shape integers(Pickle::Id sequence) const;
  Pickle::Id without_parameter(Pickle::Id id) const;
  std::optional<Pickle::Id> attributes_of_subclass(Pickle::Id id) const;
  Tensor tensor_at(Pickle::Id id);
  std::vector<std::pair<std::string, Pickle::Id>> children(Pickle::Id id) const;  // each with its step of a path
  std::optional<Pickle::Id> attribute(Pickle::Id object, std::string_view name) const;

  ZipReader archive_;
  std::string folder_;
  Pickle pickle_;
  std::map<std::string, Pickle::Id, std::less<>> named_;
  std::map<std::string, Bytes> storages_;
};

}  // namespace circlet::pt2
