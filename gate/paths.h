#pragma once

#include <string>
#include <vector>

namespace circlet::gate {

// The content of a text file as UTF-8, without a byte-order mark. It may have been saved as UTF-16.
std::string read_text(const std::string& path);

std::string folder_of(const std::string& path);                          // absolute
std::string inside(const std::string& folder, const std::string& path);  // `path` itself if it is absolute
std::string with_extension(const std::string& path, const std::string& extension);
bool exists(const std::string& path);
void make_folder(const std::string& path);
// As write_file, after making the file's folder.
void write_in_new_folder(const std::string& path, std::string_view content);

// With forward slashes and without "./".
std::string tidy_path(const std::string& folder, std::string path);
// Whether it has *, ? or [, and is not simply a file's name.
bool is_pattern(const std::string& folder, const std::string& path);
// The paths that fit, sorted and relative as the pattern is. A part "**" stands for any number of folders.
std::vector<std::string> expand_pattern(const std::string& folder, const std::string& pattern);
// Fills in {dir}, {dirname} and {stem} from the source's path. In a pattern, what is filled in matches only itself.
std::string fill_in(const std::string& text, const std::string& source, bool as_pattern = false);

// The files that a reader takes from this path: itself, a folder's, or raw files with this prefix.
std::vector<std::string> files_at(const std::string& path);

}  // namespace circlet::gate
