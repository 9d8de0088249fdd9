# Each tests/fuzz/NAME_fuzz.c is a libFuzzer program, which scripts/fuzz builds with clang and runs.
# A test build only compiles them, so that they keep up with the code.
file(GLOB fuzzers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/fuzz/*_fuzz.c)
if(RONDO_SANITIZE MATCHES fuzzer-no-link)
  foreach(source ${fuzzers})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} scheduler PkgConfig::jansson -fsanitize=fuzzer)
  endforeach()
elseif(RONDO_TESTS)
  add_library(fuzzers OBJECT ${fuzzers})
  target_link_libraries(fuzzers scheduler)
endif()
