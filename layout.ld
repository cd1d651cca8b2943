/* Linux maps a program's code 64 KiB or more at a time, so the fifth that an agent runs, scattered
   through the rest, would keep nearly all of it resident. This sets apart what an agent does not run.
   A name that no longer matches costs memory, and nothing else. */
SECTIONS {
  .text.not_the_agent : {
    /* First, small functions that the compiler may have merged with equal ones of the agent's */
    *(.text.*drop_in_place* .text.*raw_vec* .text.*core3fmt* .text.*core..fmt..Debug* .text.*k8s_openapi*..Field*)
    *(.text.*regex_automata..meta..strategy..Pre* .text.*annotate_snippets..snippet*)
    /* The other role, and the commands */
    *(.text.*rebalance* .text.*partywall??aggregator* .text.*backtest* .text.*partywall?history* .text.*3web4page*)
    *(.text.*doctor* .text.*migrate* .text.*replay* .text.*explain* .text.*Queries* .text.*placeholder* .text.*agones*)
    *(.text.*3cli3ask* .text.*3cli4plan* .text.*3cli5local* .text.*3cli5watch* .text.*3cli6status*)
    *(.text.*cluster3pod* .text.*cluster7cleanup* .text.*cluster8snapshot* .text.*cluster9documents* .text.*3rpc8overview*)
    *(.text.*cluster8eviction* .text.*cluster12installation* .text.*3rpc3tls* .text.*daemon_set*)
    /* What only those use */
    *(.text.*ureq* .text.*rcgen* .text.*clap_complete* .text.*comfy_table* .text.*indicatif* .text.*tonic_reflection*)
    *(.text.*server_conn* .text.*rustls6server* .text.*h2*server* .text.*tonic*server* .text.*prost*merge* .text.*prost_types*)
    *(.text.*tungstenite* .text.*portforward* .text.*miniz_oxide* .text.*maybe_done* .text.*thread6scoped*)
    *(.text.*k8s_openapi*..pod* .text.*k8s_openapi*volume* .text.*k8s_openapi*container*)
    *(.text.*deserialize_seq* .text.*visit_content_seq* .text.*serde..private..de..content*)
    /* Errors, help, backtraces and the rarer kinds of kubeconfig */
    *(.text.*annotate_snippets* .text.*help_template* .text.*gimli* .text.*addr2line* .text.*rustc_demangle*)
    *(.text.*regex_* .text.*aho_corasick* .text.*jsonpath* .text.*4pest* .text.*strtime*)
    *(.text.*ExecConfig* .text.*ExecAuthCluster* .text.*saphyr2de5error* .text.*saphyr2de7snippet* .text.*jiff..error*)
    /* For collections larger than most agents' */
    *(.text.*4sort6stable* .text.*4sort8unstable* .text.*sort4_stable* .text.*6shared5pivot* .text.*BalancingContext*)
  }
} INSERT AFTER .text;
