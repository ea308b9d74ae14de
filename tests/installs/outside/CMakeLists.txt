# A project that knows treadle only as an installed package.
cmake_minimum_required(VERSION 3.20)
project(outside LANGUAGES C)
find_package(treadle 0.1 REQUIRED)
add_executable(from_c ../../../examples/from_c.c)
target_link_libraries(from_c PRIVATE treadle::treadle)
