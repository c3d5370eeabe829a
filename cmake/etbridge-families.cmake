# The options that say which families of operators to build.

# Sets `result` to the families that are on. Each is by default, but a project that set an option of
# the first five has made its choice, and gets a later family only by naming it.
function(_etbridge_choose_families result)
  set(first cast pad reduce quantize linear)
  set(later math move norm attention)
  set(default_of_later ON)
  set(chosen "")
  foreach(family IN LISTS first later)
    string(TOUPPER "ETBRIDGE_${family}" switch)
    set(help "Build etbridge's ${family} operators")
    if(family IN_LIST first)
      # An entry that is on and has our own help text is only the default of an earlier run.
      get_property(found_help CACHE ${switch} PROPERTY HELPSTRING)
      if(DEFINED ${switch} AND NOT (${switch} AND found_help STREQUAL help))
        set(default_of_later OFF)
      endif()
      option(${switch} "${help}" ON)
    else()
      option(${switch} "${help}" ${default_of_later})
    endif()
    if(${switch})
      list(APPEND chosen ${family})
    endif()
  endforeach()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()
