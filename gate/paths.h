#pragma once

#include <string>

namespace circlet::gate {

std::string folder_of(const std::string& path);                          // absolute
std::string inside(const std::string& folder, const std::string& path);  // `path` itself if it is absolute
bool exists(const std::string& path);
void make_folder(const std::string& path);
// As write_file, after making the file's folder.
void write_in_new_folder(const std::string& path, std::string_view content);

// With forward slashes and without "./".
std::string tidy_path(std::string path);

}  // namespace circlet::gate
