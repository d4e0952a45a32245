#include "probe/environment.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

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
    return MATCHES(entry, "*[!P]KEY*", "*APPKEY*", "*TOKEN*", "*SECRET*", "*PASSW*", "*_PASS",
                   "*_PASS_*", "*PASSPHRASE*", "*_PWD*", "*CRED*", "*AUTH*", "*PRIVATE*",
                   "*COOKIE*", "*CERT*");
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
