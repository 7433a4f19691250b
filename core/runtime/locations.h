// Where the installation and the user keep Tenon's files.
#pragma once

#include <string>
#include <vector>

namespace tenon::runtime {

// These follow the library wherever it is moved.
std::string installed_data_folder();
std::string installed_config_folder();
std::string installed_plugin_folder();

// Empty if the user has none.
std::string user_cache_folder();
std::string user_config_folder();
std::string user_plugin_folder();

// The paths of what a folder holds, sorted; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& folder);
bool file_exists(const std::string& path);

}  // namespace tenon::runtime
