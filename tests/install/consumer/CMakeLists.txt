cmake_minimum_required(VERSION 3.16)
project(Consumer LANGUAGES C)

find_package(Kerf 0.1 REQUIRED)
add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE Kerf::assert_close Kerf::attention)
