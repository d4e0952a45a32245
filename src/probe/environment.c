#include "probe/environment.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "probe/nccl_parameters.h"

// `patterns` ends in NULL.
static bool name_matches(const char *entry, const char *const *patterns)
{
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(entry, "="), entry);
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

#define MATCHES(entry, ...) name_matches((entry), (const char *const[]){__VA_ARGS__, NULL})

// Of Open MPI's, only the frameworks that choose a path: the launcher keeps its keys in the rest.
static bool steers(const char *entry)
{
    return MATCHES(entry, "NCCL_*", "OFI_NCCL_*", "UCX_*", "UCC_*", "FI_*", "SHARP_COLL_*",
                   "OMPI_MCA_pml*", "OMPI_MCA_btl*", "OMPI_MCA_mtl*", "OMPI_MCA_coll*",
                   "OMPI_MCA_op", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_*");
}

bool variable_is_nccls(const char *entry)
{
    return MATCHES(entry, "NCCL_*") && !MATCHES(entry, "NCCL_TESTS_*");
}

// NCCL copies its files into the environment, where its plugins' libraries find them too.
bool variable_works_from_file(const char *entry)
{
    return steers(entry) && !MATCHES(entry, "NCCL_TESTS_*", "NCCL_CONF_FILE", "CUDA_*", "OMPI_*");
}

bool variable_is_secret(const char *entry)
{
    // A PKEY is an InfiniBand partition's number.
    return MATCHES(entry, "*[!P]KEY*", "*[!_]PKEY*", "*TOKEN*", "*SECRET*", "*PASSW*", "*_PASS",
                   "*_PASS_*", "*PASSPHRASE*", "*_PWD*", "*CRED*", "*AUTH*", "*PRIVATE*",
                   "*COOKIE*", "*CERT*");
}

// The settings that take words, lists or paths, from NCCL 2.18 to 2.30 and the others' manuals.
static bool takes_text(const char *name)
{
    return MATCHES(
        name, "NCCL_ALGO", "NCCL_PROTO", "NCCL_NET", "NCCL_*_PLUGIN", "NCCL_DEBUG*", "NCCL_*_FILE",
        "NCCL_*_IFNAME", "NCCL_*_FAMILY", "NCCL_*_LEVEL", "NCCL_*_POLICY", "NCCL_*_MODE",
        "NCCL_IB_HCA", "NCCL_IB_ADDR_RANGE", "NCCL_COMM_ID", "NCCL_RAS_ADDR", "NCCL_HOSTID",
        "NCCL_CUDA_PATH", "NCCL_IBVERBS_LIB", "NCCL_NET_FORCE_MERGE", "NCCL_PROXY_CPUSET",
        "NCCL_SYM_KERNEL", "NCCL_THREAD_THRESHOLDS", "NCCL_VERSION", "NCCL_TESTS_*",
        "NCCL_TUNER_CONFIG_PATH", "OFI_NCCL_PROTOCOL", "OFI_NCCL_*_IF", "UC[XC]_*TLS", "UCC_CLS",
        "UCC_*_TUNE", "UCX_*_DEVICES", "UC[XC]_LOG_LEVEL", "UCX_RNDV_SCHEME", "UCX_*_THRESH",
        "UCX_IB_*_ORDERING", "FI_PROVIDER", "FI_LOG_LEVEL", "FI_*_IFACE", "FI_*_MODE",
        "FI_MR_CACHE_MONITOR", "OMPI_MCA_*", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER");
}

// A number or a switch is too short to be a credential.
static bool is_plain(const char *value)
{
    char *rest;
    (void)strtoll(value, &rest, 0);
    bool is_number = rest > value && strlen(value) <= 12 &&
                     MATCHES(rest, "", "[KMG]", "[KMG]B", ".[0-9]", ".[0-9][0-9]");
    return is_number ||
           MATCHES(value, "", "[yn]", "yes", "no", "on", "off", "true", "false", "auto");
}

// A URL, or "NAME=" anywhere with a name that suggests a secret.
static bool has_url_or_secret(const char *text)
{
    for (const char *equals = text; (equals = strchr(equals, '=')); equals++) {
        const char *start = equals;
        while (start > text && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
            start--;
        char name[256];
        snprintf(name, sizeof name, "_%.*s", (int)(equals - start), start);
        if (variable_is_secret(name))
            return true;
    }
    return strstr(text, "://");
}

// Prose has question marks and at signs of its own, so these count only in a query or a login.
static bool word_may_hold_secret(const char *word)
{
    return has_url_or_secret(word) || fnmatch("*[?]*[[:alnum:]]*", word, 0) == 0 ||
           fnmatch("*:*@*", word, 0) == 0;
}

char *text_without_secrets(const char *text)
{
    char *shown;
    size_t length;
    FILE *stream = text_stream(&shown, &length);
    for (bool after_bearer = false; *text;) {
        int blanks = (int)strspn(text, " \t\n"), letters = (int)strcspn(text + blanks, " \t\n");
        char *word = text_format("%.*s", letters, text + blanks);
        fprintf(stream, "%.*s%s", blanks, text,
                after_bearer || word_may_hold_secret(word) ? WITHHELD : word);
        after_bearer = fnmatch("*bearer", word, FNM_CASEFOLD) == 0;
        text += blanks + letters;
        free(word);
    }
    fclose(stream);
    return shown;
}

const char *variable_shown_value(const char *name, const char *value)
{
    int64_t preset;
    bool is_known = takes_text(name) || nccl_integer_parameter(name, 0, &preset);
    bool may_hold_secret = has_url_or_secret(value) || strchr(value, '?') ||
                           strcasestr(value, "bearer ") ||
                           (strchr(value, '@') && !MATCHES(name, "UCC_*_TUNE"));
    return (is_known && !may_hold_secret) || (is_plain(value) && !strchr(value, '=')) ? value
                                                                                      : WITHHELD;
}

bool variable_is_per_rank(const char *entry)
{
    return MATCHES(entry, "CUDA_VISIBLE_DEVICES", "NCCL_HOSTID", "NCCL_TESTS_DEVICE",
                   "NCCL_*DUMP_FILE*", "NCCL_DEBUG_FILE", "UC[XC]_*LOG_FILE", "UCX_NET_DEVICES",
                   "UC[XC]_PROFILE_FILE", "UCX_STATS_DEST", "FI_LOG_LOCATION");
}

bool variable_must_match(const char *entry)
{
    return MATCHES(entry, "NCCL_IB_DISABLE", "NCCL_NET", "NCCL_NET_PLUGIN", "NCCL_ALGO",
                   "NCCL_PROTO", "NCCL_BUFFSIZE", "NCCL_LL*_BUFFSIZE", "NCCL_*NTHREADS",
                   "NCCL_M[IA][NX]_*NCHANNELS", "NCCL_M[IA][NX]_CTAS", "NCCL_M[IA][NX]_NRINGS",
                   "NCCL_P2P_DISABLE", "NCCL_SHM_DISABLE", "NCCL_P2P_*CHUNKSIZE",
                   "NCCL_NVLS_ENABLE", "NCCL_COLLNET_ENABLE", "NCCL_MNNVL_ENABLE",
                   "NCCL_CUMEM_ENABLE", "NCCL_RUNTIME_CONNECT", "NCCL_TUNER_PLUGIN",
                   "NCCL_IB_QPS_PER_CONNECTION", "NCCL_SOCKET_FAMILY", "NCCL_COMM_ID", "UCX_TLS",
                   "UCC_TLS", "UCC_CLS", "UCC_*_TUNE", "FI_PROVIDER", "OMPI_MCA_coll_tuned_*");
}

static const char **variables(char *const *environment, bool with_secrets)
{
    const char **entries = NULL;
    size_t count = 0;
    for (; *environment; environment++)
        if (strchr(*environment, '=') && steers(*environment) &&
            (with_secrets || !variable_is_secret(*environment)))
            APPEND(entries, count, *environment);
    APPEND(entries, count, NULL);
    return entries;
}

const char **steering_variables(char *const *environment)
{
    return variables(environment, true);
}

const char **public_variables(char *const *environment)
{
    return variables(environment, false);
}
