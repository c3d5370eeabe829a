# On demand: these take gigabytes.
add_executable(etbridge_huge EXCLUDE_FROM_ALL huge.cpp ../runner/main.cpp)
add_executable(etbridge_scaling EXCLUDE_FROM_ALL scaling.cpp)
target_link_libraries(etbridge_huge PRIVATE etbridge_support)
target_link_libraries(etbridge_scaling PRIVATE etbridge_support)
