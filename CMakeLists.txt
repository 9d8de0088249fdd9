cmake_minimum_required(VERSION 3.22)
project(rondo VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

option(RONDO_TESTS "Build the C tests, and treat warnings as errors" OFF)
set(RONDO_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(CheckIPOSupported)
check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE)

add_compile_definitions(_GNU_SOURCE RONDO_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes
                    -Wmissing-prototypes -Wno-missing-field-initializers)
if(RONDO_TESTS)
  add_compile_options(-Werror)
endif()
if(RONDO_SANITIZE)
  add_compile_options(-fsanitize=${RONDO_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RONDO_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

function(rondo_require name module debian_package)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "${module} is missing: install ${debian_package}, or run scripts/build")
  endif()
endfunction()

rondo_require(glib glib-2.0>=2.74 libglib2.0-dev)
rondo_require(rdkafka rdkafka>=2.0 librdkafka-dev)
rondo_require(hiredis hiredis libhiredis-dev)
rondo_require(protobuf libprotobuf-c libprotobuf-c-dev)
rondo_require(jansson jansson libjansson-dev)
rondo_require(curl libcurl>=7.87 libcurl4-openssl-dev)
rondo_require(crypto openssl>=3 libssl-dev)
rondo_require(event libevent libevent-dev)
pkg_check_modules(hiredis_ssl QUIET IMPORTED_TARGET hiredis_ssl)

# A static library of the C files in some folders. Their other files, such as Lua scripts, become
# FILE.inc, which C includes between the braces of a char array.
function(rondo_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;EMBED;USES")
  list(TRANSFORM arg_FOLDERS APPEND /*.c)
  file(GLOB sources CONFIGURE_DEPENDS ${arg_FOLDERS})
  if(arg_EMBED)
    file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${arg_EMBED})
  endif()
  foreach(file ${files})
    set(output ${PROJECT_BINARY_DIR}/generated/${file}.inc)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/${file} -DOUTPUT=${output}
              -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
      DEPENDS ${file})
    list(APPEND sources ${output})
  endforeach()
  add_library(${name} STATIC ${sources} runtime/error.h)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

# Kafka stands apart from the rest of runtime/, so that the pure rules link without it.
set(kafka_sources ${PROJECT_SOURCE_DIR}/runtime/kafka*.c ${PROJECT_SOURCE_DIR}/runtime/reader*.c)
file(GLOB kafka_sources CONFIGURE_DEPENDS ${kafka_sources})
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.c)
list(REMOVE_ITEM runtime_sources "" ${kafka_sources})
add_library(runtime STATIC ${runtime_sources})
target_link_libraries(runtime PUBLIC PkgConfig::glib Threads::Threads m)
add_library(kafka STATIC ${kafka_sources} runtime/kafka.h)
set_target_properties(kafka PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(kafka PUBLIC runtime PkgConfig::rdkafka)

include(cmake/protobuf.cmake)
rondo_compile_schemas(schema_sources)
rondo_library(proto FOLDERS proto USES runtime PkgConfig::protobuf PkgConfig::jansson)
target_sources(proto PRIVATE ${schema_sources})

rondo_library(calendar FOLDERS scheduler/calendar USES proto)
rondo_library(series FOLDERS scheduler/series USES calendar)
rondo_library(sinks FOLDERS sinks sinks/gravity_forms
              USES proto kafka PkgConfig::curl PkgConfig::crypto PkgConfig::event)
rondo_library(store FOLDERS scheduler/store EMBED scheduler/store/*.lua
              USES series kafka PkgConfig::hiredis)
if(hiredis_ssl_FOUND)
  target_compile_definitions(store PUBLIC RONDO_REDIS_TLS)
  target_link_libraries(store PUBLIC PkgConfig::hiredis_ssl ssl PkgConfig::crypto)
endif()
rondo_library(scheduler FOLDERS scheduler scheduler/control USES store sinks)
rondo_library(consumer FOLDERS consumer USES scheduler)
rondo_library(admin FOLDERS admin EMBED admin/console/* USES scheduler PkgConfig::event)
include(cmake/console.cmake OPTIONAL)
rondo_library(cli FOLDERS cli cli/commands USES consumer admin EMBED cli/sample/*)

# One file a command: cli/commands/NAME.c defines NAME_command.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/cli/commands cli/commands/*.c)
list(TRANSFORM commands REPLACE "(.*)\\.c" "COMMAND(\\1)\n")
string(JOIN "" commands ${commands})
file(CONFIGURE OUTPUT generated/cli/commands.inc CONTENT "${commands}")

get_target_property(cli_sources cli SOURCES)
list(FILTER cli_sources EXCLUDE REGEX "/cli/main\\.c$")
set_target_properties(cli PROPERTIES SOURCES "${cli_sources}")
add_executable(rondo cli/main.c)
target_link_libraries(rondo cli)

include(cmake/fuzz.cmake)
include(cmake/install.cmake OPTIONAL)
if(RONDO_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
