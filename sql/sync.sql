{# The tables in which sync remembers its own work. #}
{% from "fronts.sql" import table %}
{% call table('_evm_synced', 'owner, hash') %}
    owner String,
    hash UInt64
{% endcall %}

{% call table('_evm_memory', 'key', 'written_at') %}
    key String,
    value String,
    written_at DateTime64(6, 'UTC') DEFAULT now64(6)
{% endcall %}

{% include "registry.sql" %}
