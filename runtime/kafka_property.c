#include "runtime/kafka.h"

#include "runtime/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* librdkafka lists its properties only as a table for people, with the name first in each row. */
static char *suggest_property(const char *name)
{
    char *table = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&table, &size);
    if (!file)
        return g_strdup("");
    rd_kafka_conf_properties_show(file);
    (void)fclose(file);
    g_auto(GStrv) rows = g_strsplit(table, "\n", -1);
    free(table);
    for (char **row = rows; *row; row++)
        (*row)[strcspn(*row, " ")] = '\0';
    return text_suggest(name, (const char *const *)rows, g_strv_length(rows));
}

bool kafka_check_property(const char *name, const char *value, GError **error)
{
    char cause[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, name, value, cause, sizeof cause);
    rd_kafka_conf_destroy(conf);
    if (result == RD_KAFKA_CONF_UNKNOWN) {
        g_autofree char *hint = suggest_property(name);
        return fail(error, ERROR_USAGE, "unknown Kafka property \"%s\"%s", name, hint);
    }
    /* The cause quotes only numbers and choices: a secret is a string, which is never refused. */
    return result == RD_KAFKA_CONF_OK || fail(error, ERROR_USAGE, "%s", cause);
}
