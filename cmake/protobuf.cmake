# Compiles the schemas to C. The package prefix is dropped from the C names, so that the code says
# Series and STATUS_ACTIVE instead of Rondo__V1__Series and RONDO__V1__STATUS__STATUS_ACTIVE.
find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  message(FATAL_ERROR "protoc-c is missing: install protobuf-c-compiler")
endif()

function(rondo_compile_schemas sources)
  file(GLOB schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/*.proto)
  set(out ${PROJECT_BINARY_DIR}/generated/proto)
  file(MAKE_DIRECTORY ${out})
  foreach(schema ${schemas})
    get_filename_component(stem ${schema} NAME_WE)
    list(APPEND files ${out}/${stem}.pb-c.c ${out}/${stem}.pb-c.h)
  endforeach()
  add_custom_command(
    OUTPUT ${files}
    COMMAND ${PROTOC_C} -I ${PROJECT_SOURCE_DIR}/proto --c_out ${out} ${schemas}
    COMMAND sed -E -i -e "s/RONDO__V1__([A-Z_]+)__\\1_/\\1_/g" -e "s/rondo__v1__//gI" ${files}
    DEPENDS ${schemas}
    VERBATIM)
  set(${sources} ${files} PARENT_SCOPE)
endfunction()
