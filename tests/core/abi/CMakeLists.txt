set(built ${PROJECT_BINARY_DIR}/tests/core/abi/plugins/first-abi)
configure_file(first_abi/plugin.toml ${built}/plugin.toml COPYONLY)
foreach(role codegen runtime)
  add_library(first_abi_${role} MODULE first_abi/${role}.c)
  set_target_properties(first_abi_${role} PROPERTIES
    C_EXTENSIONS OFF
    C_STANDARD 99
    C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${built}
    OUTPUT_NAME ${role}
    PREFIX "")
endforeach()
target_link_libraries(first_abi_runtime PRIVATE m)
