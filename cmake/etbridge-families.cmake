# The options that say which families of operators to build.

# Sets `result` to the families that are on, as each is by default. Cargo.toml has their list.
function(_etbridge_choose_families result)
  file(READ "${PROJECT_SOURCE_DIR}/Cargo.toml" manifest)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/Cargo.toml")
  string(REGEX MATCH "\nall-families = \\[([^]]*)" _ "${manifest}")
  string(REGEX MATCHALL "[a-z0-9_]+" all "${CMAKE_MATCH_1}")
  set(families "")
  foreach(family IN LISTS all)
    string(TOUPPER "ETBRIDGE_${family}" switch)
    option(${switch} "Build etbridge's ${family} operators" ON)
    # An empty value is no choice.
    if(${switch} OR "${${switch}}" STREQUAL "")
      list(APPEND families ${family})
    endif()
  endforeach()
  set(${result} ${families} PARENT_SCOPE)
endfunction()
