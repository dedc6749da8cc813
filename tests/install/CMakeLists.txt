kerf_add_tests()

# The test builds the consumer against an installation. This target is for clang-tidy and editors.
add_library(kerf_consumer OBJECT EXCLUDE_FROM_ALL consumer/consumer.c)
target_link_libraries(kerf_consumer PRIVATE ${KERF_LIBRARIES})
