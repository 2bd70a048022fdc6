{# The statements that keep one stored table, which src/store takes by name.

   Each stored row has a digest of all that it was decoded from, so what differs from the view is found without
   decoding. Parameters pick the rows on both sides: one `chain`, the blocks from `first` to `last`, and of those only
   `blocks` unless it is empty. The statements "of contracts" also want an address's hash, under `mask`, in `contracts`. #}
{% from "fronts.sql" import statement %}
{% set tables = evm_decode._described(options) %}
{% set abis = evm_decode._registry(options, tables) %}
{% set table = tables[kind] %}
{% set extra_columns = evm_decode._extra_columns_of(table, options) %}
{% set keys = evm_decode._keys(table) %}
{% set has_chains = 'Int' in table.types.get('chain_id', '') %}
{% set hidden = dict(evm_decode._hidden_columns(table), _evm_digest='_evm_inputs_digest') %}
{% set chain = hidden._evm_chain %}
{% set block, stored_block = 'toUInt64(ifNull(_evm_block_number, 0))', 'toUInt64(ifNull(block_number, 0))' %}

{% macro in_range(chain, block) -%}
    {{ chain }} = {chain:UInt64} AND ({{ block }} BETWEEN {first:UInt64} AND {last:UInt64}
        AND (empty({blocks:Array(UInt64)}) OR {{ block }} IN {blocks:Array(UInt64)})
        {{ 'OR ' ~ block ~ ' IS NULL AND {first:UInt64} = 0' if 'Nullable' in table.types.block_number }})
{%- endmacro %}

{% macro hash_of(address) -%}
    toUInt32(cityHash64({{ evm_decode._bytes(address, 20) }}))
{%- endmacro %}

{% set raw_range = in_range('_evm_chain_id' if has_chains and 'Nullable' not in table.types.chain_id else chain, '_evm_block_number') %}

{% include "store_table.sql" %}
{% include "store_changes.sql" %}

{% for suffix in ['', ' of contracts'] %}
{% set among = 'bitAnd(%s, {mask:UInt32}) IN {contracts:Array(UInt32)}' %}
{% set stored = '{table:Identifier} WHERE ' ~ in_range('_evm_chain', 'block_number')
    ~ (' AND ' ~ among | replace('%s', hash_of('contract_address')) if suffix else '') %}
{% set wanted = suffix and among | replace('%s', hash_of('_evm_address')) %}
{# A release or a flag that changes how rows are shown changes every digest. #}
{% set inputs %}
    SELECT *, toUInt32(cityHash64({{ evm_decode._literal([version, options.hex_text, table.keeps_time] | tojson) }},
        * EXCEPT _evm_excerpt APPLY (_evm_x -> ifNull(cityHash64(_evm_x), 0)))) AS _evm_inputs_digest
    FROM ({{ evm_decode._inputs_of(tables, kind, options, raw_range, wanted) }})
{% endset %}

{% call statement('query', 'differences' ~ suffix) %}
SELECT min(block) AS first, max(block) AS last, groupUniqArray({{ most_listed + 1 }})(block) AS blocks,
    groupUniqArray({{ most_listed + 1 }})(contract) AS contracts
FROM (
    SELECT block, contract FROM (
        SELECT {{ block }} AS block, {{ hash_of('_evm_address') if suffix else 'toUInt32(0)' }} AS contract,
            1 AS side, _evm_inputs_digest AS digest
        FROM ({{ inputs }})
        UNION ALL
        SELECT {{ stored_block }}, {{ hash_of('contract_address') if suffix else 'toUInt32(0)' }}, -1, _evm_digest FROM {{ stored }}
    )
    GROUP BY block, contract HAVING sum(side) != 0 OR sum(side * digest) != 0
)
SETTINGS {{ table.settings }}
{% endcall %}

{% call statement('query', 'count' ~ suffix) %}
SELECT count() AS value FROM {{ stored }}
{% endcall %}

{% call statement('query', 'raw count' ~ suffix) %}
SELECT count() AS value FROM ({{ evm_decode._source(table, keys, [raw_range, wanted]) }})
{% endcall %}

{% call statement('query', 'delete' ~ suffix) %}
DELETE FROM {{ stored }}
{% endcall %}

{% call statement('query', 'insert' ~ suffix) %}
{% set rows = evm_decode._present(table, inputs, abis, extra_columns, options.hex_text, more=hidden) %}
INSERT INTO {table:Identifier} ({{ evm_decode._shown_names(kind, extra_columns + hidden | list) }})
{{ rows }}
{% endcall %}
{% endfor %}

{% call statement('query', 'chains') %}
SELECT DISTINCT value FROM (
    SELECT DISTINCT {{ chain }} AS value FROM ({{ evm_decode._source(table, keys) if has_chains else 'SELECT 1' }})
    UNION ALL
    SELECT DISTINCT _evm_chain FROM {table:Identifier}
)
{% endcall %}

{# A range in steps that each lie in one partition. Where no index finds a block, each step reads the whole table, so
   there are few. #}
{% call statement('query', 'steps') %}
SELECT {chain:UInt64} AS chain, min(lowest) AS first, max(highest) AS last, sum(raw) AS raw_rows, sum(kept) AS stored_rows
FROM (
    SELECT *, intDiv(sum(greatest(raw, kept)) OVER (ORDER BY lowest), greatest({{ rows_in_step }},
        {{ 'intDiv(sum(raw) OVER (), 8)' if table.engine.is_local and table.names.block_number not in table.engine.key[:2] else 0 }})) AS step
    FROM (
        SELECT min(block) AS lowest, max(block) AS highest, countIf(is_raw) AS raw, countIf(NOT is_raw) AS kept
        FROM (
            SELECT {{ block }} AS block, 1 AS is_raw FROM ({{ evm_decode._source(table, keys, [raw_range]) }})
            UNION ALL
            SELECT {{ stored_block }}, 0 FROM {table:Identifier} WHERE {{ in_range('_evm_chain', 'block_number') }}
        )
        GROUP BY intDiv(block, 100)
    )
)
GROUP BY intDiv(lowest, {{ blocks_in_partition }}), step ORDER BY first
SETTINGS {{ table.settings }}
{% endcall %}

{# The blocks whose rows differ as a reader sees them. #}
{% call statement('query', 'verify') %}
{% set names = evm_decode._shown_names(kind, extra_columns) %}
{% set hash = 'sipHash64(toString(tuple(' ~ names ~ ')))' %}
SELECT groupArray(block) AS value FROM (
    SELECT block FROM (
        SELECT {{ stored_block }} AS block, 1 AS side, {{ hash }} AS hash FROM ({{ evm_decode._present(table,
            evm_decode._inputs_of(tables, kind, options, raw_range), abis, extra_columns, options.hex_text) }})
        UNION ALL
        SELECT {{ stored_block }}, -1, {{ hash }} FROM {table:Identifier} WHERE {{ in_range('_evm_chain', 'block_number') }}
    )
    GROUP BY block HAVING sum(side) != 0 OR sumIf(hash, side = 1) != sumIf(hash, side = -1) ORDER BY block
)
SETTINGS {{ table.settings }}
{% endcall %}

{% call statement('query', 'raw rows') %}
SELECT count() AS value FROM ({{ evm_decode._source(table, keys) }})
{% endcall %}

{% call statement('query', 'raw rows of addresses') %}
SELECT count() AS value FROM ({{ evm_decode._source(table, keys, [hash_of('_evm_address') ~ ' IN (SELECT '
    ~ hash_of('arrayJoin({addresses:Array(String)})') ~ ')']) }})
{% endcall %}
