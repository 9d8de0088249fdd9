/* The API's description in OpenAPI 3.1, made from the route table and the messages' descriptors. */
#pragma once

/* JSON text, which the caller frees. */
char *openapi_describe(void);
