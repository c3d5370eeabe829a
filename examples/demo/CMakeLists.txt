add_executable(etbridge_demo main.cpp)
target_link_libraries(etbridge_demo PRIVATE etbridge_support)
target_compile_options(etbridge_demo PRIVATE -O1)
