# Each tests/unit/LIBRARY/NAME_test.c is a program that links that library alone, with the other C
# files of its folder. jansson gives a second opinion on JSON.
rondo_require(cmocka cmocka libcmocka-dev)

file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/*/*_test.c)
foreach(source ${tests})
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(library ${folder} NAME)
  get_filename_component(stem ${source} NAME_WE)
  file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER support EXCLUDE REGEX "_test\\.c$")
  if(library STREQUAL consumer)
    list(APPEND support ${folder}/../scheduler/shard_fixture.c)
  endif()
  add_executable(${library}_${stem} ${source} ${support})
  target_link_libraries(${library}_${stem} ${library} PkgConfig::cmocka PkgConfig::jansson)
  add_test(NAME ${library}_${stem} COMMAND ${library}_${stem})
endforeach()
