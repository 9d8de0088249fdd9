cmake_minimum_required(VERSION 3.22)
project(rondo VERSION 0.2.0 LANGUAGES C)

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
rondo_require(postgres libpq>=14 libpq-dev)
rondo_require(crypto openssl>=3 libssl-dev)
rondo_require(microhttpd libmicrohttpd>=0.9.75 libmicrohttpd-dev)
rondo_require(gnutls gnutls libgnutls28-dev)
pkg_check_modules(hiredis_ssl QUIET IMPORTED_TARGET hiredis_ssl)

# A static library of the files that match SOURCES and not EXCEPT. Each file that matches EMBED, such
# as a Lua script, becomes FILE.inc, which C includes between the braces of a char array.
function(rondo_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;EXCEPT;EMBED;USES")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  if(arg_EXCEPT)
    file(GLOB excepted ${arg_EXCEPT})
    list(REMOVE_ITEM sources ${excepted})
  endif()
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
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

# Kafka stands apart from the rest of runtime/, so that the pure rules link without it.
set(kafka_sources runtime/kafka*.c runtime/reader.c)
rondo_library(runtime SOURCES runtime/*.c EXCEPT ${kafka_sources}
              USES PkgConfig::glib Threads::Threads m)
rondo_library(kafka SOURCES ${kafka_sources} USES runtime PkgConfig::rdkafka)

if(RONDO_SANITIZE MATCHES thread)
  add_library(thread_sanitizer OBJECT tests/sanitizers/thread.c)
  target_link_libraries(thread_sanitizer PkgConfig::glib)
  target_link_libraries(runtime INTERFACE $<TARGET_OBJECTS:thread_sanitizer>)
endif()

include(cmake/protobuf.cmake)
rondo_compile_schemas(schema_sources)
rondo_library(proto SOURCES proto/*.c USES runtime PkgConfig::protobuf)
target_sources(proto PRIVATE ${schema_sources})

rondo_library(calendar SOURCES scheduler/calendar/*.c USES proto)
rondo_library(series SOURCES scheduler/series/*.c USES calendar)
rondo_library(sinks SOURCES sinks/*.c sinks/gravity_forms/*.c
              USES proto kafka PkgConfig::curl PkgConfig::crypto)
rondo_library(redis SOURCES scheduler/redis/*.c USES runtime PkgConfig::hiredis)
if(hiredis_ssl_FOUND)
  target_compile_definitions(redis PUBLIC RONDO_REDIS_TLS)
  target_link_libraries(redis PUBLIC PkgConfig::hiredis_ssl ssl PkgConfig::crypto)
endif()
rondo_library(store SOURCES scheduler/store/*.c EMBED scheduler/store/*.lua USES series kafka redis)
rondo_library(scheduler SOURCES scheduler/apply/*.c scheduler/jobs/*.c scheduler/recovery/*.c
                                scheduler/worker/*.c USES store sinks)
rondo_library(ledger SOURCES ledger/*.c EMBED ledger/*.sql USES proto kafka PkgConfig::postgres)
rondo_library(control SOURCES control/*.c USES scheduler ledger)
rondo_library(consumer SOURCES consumer/*.c USES scheduler)
rondo_library(admin SOURCES admin/*.c EMBED admin/console/* proto/*.proto
              USES control PkgConfig::microhttpd PkgConfig::gnutls PkgConfig::jansson)
include(cmake/console.cmake)
rondo_library(cli SOURCES cli/*.c cli/commands/*.c cli/commands/*/*.c EXCEPT cli/main.c
              EMBED cli/sample/* USES consumer admin)

# One file a command: cli/commands/NAME.c defines NAME_command.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/cli/commands cli/commands/*.c)
list(TRANSFORM commands REPLACE "(.*)\\.c" "COMMAND(\\1)\n")
string(JOIN "" commands ${commands})
file(CONFIGURE OUTPUT generated/cli/commands.inc CONTENT "${commands}")

add_executable(rondo cli/main.c)
target_link_libraries(rondo cli)

include(cmake/fuzz.cmake)
include(cmake/install.cmake)
if(RONDO_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
