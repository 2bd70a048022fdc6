{# The tables in which sync remembers its own work, and the registry's. #}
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

{% call table('_evm_aliases', 'alias, address') %}
    address String,
    alias String
{% endcall %}
