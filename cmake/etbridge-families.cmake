# The options that say which families of operators to build.

# Sets `result` to the families that are on. Each is by default, but a project that set an option of
# the first five has made its choice, and gets a later family only by naming it.
function(_etbridge_choose_families result)
  set(families "")
  foreach(family cast pad reduce quantize linear)
    string(TOUPPER "ETBRIDGE_${family}" switch)
    set(help "Build etbridge's ${family} operators")
    # An entry that is on and has our own help text is only the default of an earlier run. `option`
    # gives that text to any entry, so a choice has to be remembered.
    get_property(found_help CACHE ${switch} PROPERTY HELPSTRING)
    if(DEFINED ${switch} AND NOT (${switch} AND found_help STREQUAL help))
      set(_ETBRIDGE_FAMILIES_CHOSEN ON CACHE INTERNAL "")
    endif()
    option(${switch} "${help}" ON)
    if(${switch})
      list(APPEND families ${family})
    endif()
  endforeach()

  # These are not options, whose cached default would outlast a choice that is made later.
  foreach(family math move norm convolution attention)
    string(TOUPPER "ETBRIDGE_${family}" switch)
    set(${switch} "" CACHE STRING
        "Build etbridge's ${family} operators: ON, OFF, or empty for on unless families were chosen")
    if(${switch} OR ("${${switch}}" STREQUAL "" AND NOT _ETBRIDGE_FAMILIES_CHOSEN))
      list(APPEND families ${family})
    endif()
  endforeach()
  set(${result} ${families} PARENT_SCOPE)
endfunction()
