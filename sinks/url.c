#include "sinks/url.h"

#include <arpa/inet.h>

CURLU *url_parse(const char *text, GError **error)
{
    if (g_ascii_strncasecmp(text, "http://", strlen("http://")) != 0 &&
        g_ascii_strncasecmp(text, "https://", strlen("https://")) != 0) {
        fail(error, ERROR_USAGE, "the URL must start with https:// or http://");
        return NULL;
    }
    g_autoptr(CURLU) url = curl_url();
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
    if (code != CURLUE_OK) {
        fail(error, ERROR_USAGE, "the URL is not valid: %s", curl_url_strerror(code));
        return NULL;
    }
    /* libcurl would convert the name by the process's locale, which fails under C. */
    g_autofree char *host = url_part(url, CURLUPART_HOST);
    if (host && g_hostname_is_non_ascii(host)) {
        g_autofree char *ascii = g_utf8_validate(host, -1, NULL) ? g_hostname_to_ascii(host) : NULL;
        if (!ascii || curl_url_set(url, CURLUPART_HOST, ascii, 0) != CURLUE_OK) {
            fail(error, ERROR_USAGE, "the URL's host is not a valid international name");
            return NULL;
        }
    }
    return g_steal_pointer(&url);
}

char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    if (curl_url_get(url, part, &text, 0) != CURLUE_OK)
        return NULL;
    char *copy = g_strdup(text);
    curl_free(text);
    return copy;
}

bool url_has(CURLU *url, CURLUPart part)
{
    g_autofree char *text = url_part(url, part);
    return text != NULL;
}

bool url_is_https(CURLU *url)
{
    g_autofree char *scheme = url_part(url, CURLUPART_SCHEME);
    return g_strcmp0(scheme, "https") == 0;
}

bool url_is_loopback(CURLU *url)
{
    g_autofree char *host = url_part(url, CURLUPART_HOST);
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return g_ascii_strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}
