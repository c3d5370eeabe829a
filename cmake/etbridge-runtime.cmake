# Finds the ExecuTorch runtime that the user's project has.

# Sets `result` to the runtime's target: the wheel's, or a source build's.
function(_etbridge_find_runtime result)
  if(NOT TARGET executorch::runtime AND NOT TARGET executorch_core)
    find_package(executorch REQUIRED GLOBAL)
  endif()
  if(TARGET executorch::runtime)
    set(${result} executorch::runtime PARENT_SCOPE)
  elseif(TARGET executorch_core)
    set(${result} executorch_core PARENT_SCOPE)
  else()
    message(FATAL_ERROR "etbridge needs the target executorch::runtime or executorch_core. "
                        "The wheel has it from ExecuTorch 1.5.1 on, with CMake 3.28 or later.")
  endif()
endfunction()
