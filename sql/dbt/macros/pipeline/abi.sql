{# The stage abi: gives each row the few ABI entries that it can match, as _evm_abi. registry.sql has the look-ups.
   The rows of other contracts are left out, unless all are asked for. #}

{# Named queries that end in _inputs. #}
{% macro _abi(job) %}
{% set table, abis, rows = job.table, job.abis, evm_decode._rows_name(job.table) %}
{% set kind = 'event' if table.kind == 'logs' else 'function' %}
{% set has_one_abi, needs_errors = abis.abi or abis.source, evm_decode._asks_for(job, 'revert') %}
{% set needs_senders = job.transactions and evm_decode._asks_for(job, 'senders') %}
{% set needs_labels = evm_decode._asks_for(job, 'labels') %}
{% set start = evm_decode._selector_start(table.kind) %}
{% set error_start = evm_decode._selector_start(table.kind, '_evm_output') %}
{% if not has_one_abi %}
-- ABI: the address, the chain and the block give a key for the ABIs that held.
_contracts AS (
    {{ evm_decode._contracts(abis) }}
),

{% endif %}
_keyed AS (
    {% if has_one_abi %}
    SELECT *, materialize(toUInt64(0)) AS _evm_abi_key FROM {{ rows }}
    {% else %}
    SELECT {{ rows }}.*,
        {{ evm_decode._abi_key(evm_decode._chain_number(table), 'toUInt64(ifNull(_evm_block_number, 0))', evm_decode._log_number(table, abis)) }} AS _evm_abi_key
    FROM {{ rows }}
    {# A SEMI join would filter as the table is read, which FINAL may do on one thread. #}
    LEFT ANY JOIN _contracts ON {{ evm_decode._bytes_of(table, 'address') }} = contract
    {{ 'WHERE materialize(_evm_abi_key) != 0' if not abis.all_contracts }}
    {% endif %}
),

-- The key and the selector give an excerpt, which has the few entries that the row can match.
_excerpts AS (
    {{ evm_decode._excerpts(abis, kind) }}
),

{% if abis.public_signatures %}
{{ evm_decode._guesses(job) }},

{% endif %}
{% if needs_senders %}
{{ evm_decode._senders(job) }},

{% endif %}
_inputs AS (
    SELECT _keyed.*, _excerpts.is_ambiguous AS _evm_is_ambiguous,
        {% if needs_senders %}
        sender AS _evm_tx_from, recipient AS _evm_tx_to,
        {% endif %}
        {% if needs_labels %}
        {{ evm_decode._label('name', evm_decode._chain_number(table)) }} AS _evm_contract_name,
        {{ evm_decode._label('type', evm_decode._chain_number(table)) }} AS _evm_contract_type,
        {% endif %}
        {% if needs_errors and abis.all_contracts %}
        if(errors.selector_start = {{ error_start }} AND notEmpty(errors.topic_counts) OR shared_errors.excerpt = '',
            errors.excerpt, shared_errors.excerpt) AS _evm_error_abi,
        {% elif needs_errors %}
        errors.excerpt AS _evm_error_abi,
        {% endif %}
        {{ evm_decode._any_abi(table, abis) if abis.all_contracts else '_excerpts.excerpt AS _evm_abi' }}
    FROM _keyed
    -- A row whose selector the ABI lacks takes the excerpt before it. Each has the anonymous events too.
    ASOF LEFT JOIN _excerpts ON _evm_abi_key = _excerpts.abi_key
        AND {{ start }} >= _excerpts.selector_start
    {% if needs_errors %}
    ASOF LEFT JOIN ({{ evm_decode._excerpts(abis, 'error') }}) AS errors
        ON _evm_abi_key = errors.abi_key AND {{ error_start }} >= errors.selector_start
    {% endif %}
    {% if abis.all_contracts %}
    LEFT ANY JOIN ({{ evm_decode._shared_entries(abis, kind) }}) AS shared
        ON {{ start }} = shared.selector_start AND {{ evm_decode._topics_to_match(table) }} = shared.topic_count
    {% endif %}
    {% if abis.all_contracts and needs_errors %}
    LEFT ANY JOIN ({{ evm_decode._shared_entries(abis, 'error') }}) AS shared_errors ON {{ error_start }} = shared_errors.selector_start
    {% endif %}
    {% if abis.public_signatures %}
    LEFT ANY JOIN _guesses ON {{ start }} = guessed_start
    {% endif %}
    {% if needs_senders %}
    LEFT ANY JOIN _senders ON _evm_block_number = sent_in_block AND {{ evm_decode._bytes_of(table, 'transaction_hash') }} = sent_hash
    {% endif %}
    {% if needs_labels %}
    LEFT ANY JOIN ({{ abis.labels }}) AS labels ON {{ evm_decode._bytes_of(table, 'address') }} = labels.contract
    {% endif %}
)
{%- endmacro %}

{# An upgrade holds from its own log on. Other versions go by the block alone. #}
{% macro _log_number(table, abis) %}
    {{ return('toUInt64(ifNull(_evm_log_index, 0))' if abis.upgrades and table.kind == 'logs' else none) }}
{% endmacro %}

{# When every contract is decoded, a row that its contract's ABI has no entry for takes one of any registered ABI,
   else of the catalogue, else a guess from a dump of signatures. #}
{% macro _any_abi(table, abis) -%}
    CASE
        WHEN _excerpts.selector_start = {{ evm_decode._selector_start(table.kind) }}
            AND has(_excerpts.topic_counts, {{ evm_decode._topics_to_match(table) }}) THEN 'contract'
        WHEN shared.excerpt != '' THEN if(shared.is_catalogued, 'catalogue', 'registry')
        {{ "WHEN guess != '' THEN 'guess'" if abis.public_signatures }}
        ELSE 'contract'
    END AS _evm_origin,
    CASE
        WHEN _evm_origin = 'contract' THEN _excerpts.excerpt
        {{ "WHEN _evm_origin = 'guess' THEN guess" if abis.public_signatures }}
        ELSE shared.excerpt
    END AS _evm_abi
{%- endmacro %}

{% macro _topics_to_match(table) -%}
    toUInt64({{ evm_decode._topic_count() if table.kind == 'logs' else '0' }})
{%- endmacro %}

{# People mine long signatures to collide with popular selectors, so the shortest few are tried. #}
{% macro _guesses(job) %}
{% set table, is_log = job.table, job.table.kind == 'logs' %}
_guesses AS (
    SELECT reinterpretAsUInt64(left(hash, {{ 8 if is_log else 4 }})) AS guessed_start,
        toJSONString(arrayMap(text -> map('evm_decode_guess', text),
            arraySlice(arraySort(text -> (length(text), text), groupUniqArray(signature)), 1, 8))) AS guess
    FROM {{ job.abis.public_signatures }}
    WHERE length(hash) >= {{ 32 if is_log else 4 }} AND hash_start GLOBAL IN (
        SELECT toUInt32({{ evm_decode._selector_start(table.kind) }})
        FROM ({{ evm_decode._source(table, evm_decode._payload(table), [job.blocks]) }})
    )
    GROUP BY guessed_start
)
{%- endmacro %}

{# A transaction's hash decides its sender, so any fork's row will do. One that is missing gives NULL. #}
{% macro _senders(job) %}
{% set transactions = job.transactions %}
{% set columns = dict(evm_decode._payload(transactions, ['from_address']), _evm_version=evm_decode._version(transactions)) %}
{# A condition that looks for blocks among the logs may name their columns. #}
{% set shares_blocks = ('chain_id' in job.table.names) == ('chain_id' in transactions.names) and 'SELECT' not in (job.blocks or '') %}
_senders AS (
    SELECT CAST(ifNull(_evm_block_number, 0) AS {{ job.table.types.block_number }}) AS sent_in_block,
        {{ evm_decode._bytes_of(transactions, 'transaction_hash') }} AS sent_hash,
        argMax(toNullable(_evm_from_address), _evm_version) AS sender,
        argMax(toNullable(_evm_address), _evm_version) AS recipient
    FROM ({{ evm_decode._source(transactions, columns, [shares_blocks and job.blocks], true) }})
    GROUP BY sent_in_block, sent_hash
)
{%- endmacro %}
