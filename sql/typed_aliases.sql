{# `--typed`: a view for each event of each alias, which casts the decoded values. They come from the stored table if
   there is one, and otherwise from the pipeline. #}
{% from "fronts.sql" import statement, table as create_table, view %}
{% set tables, abis = evm_decode._described(options), evm_decode._registry(options) %}
{% set table = dict(tables.logs, keeps_time=false) %}
{% set leading = evm_decode._leading_columns(table) %}
{% set extra = evm_decode._typed_extra_columns(table) %}
{% set others = ['block_time', 'chain_id'] + ['tx_from', 'tx_to'] | select('in', options.extra_columns) | list %}
{% set has_children = aliases | selectattr('children') | list %}

{# A query on the stored table must not wait for the search for children. #}
{% if stored and has_children %}
{% call create_table('_evm_known_children', 'contract_type, abi_source_address, address') %}
    contract_type String,
    abi_source_address String,
    address String
{% endcall %}

{% call statement('refresh', '_evm_known_children') %}
INSERT INTO _evm_known_children SELECT contract_type, abi_source_address, address FROM factory_children
WHERE (contract_type, abi_source_address, address) NOT IN (SELECT * FROM _evm_known_children)
{% endcall %}
{% endif %}

{% for alias in aliases %}
{% set contracts %}
    SELECT unhex(substring(address, 3)) AS contract FROM _evm_aliases WHERE alias = {{ evm_decode._literal(alias.name) }}
    {% for type, source in alias.children %}
    UNION ALL
    SELECT unhex(substring(address, 3)) FROM {{ '_evm_known_children' if stored else 'factory_children' }}
    WHERE (contract_type, abi_source_address) = ({{ evm_decode._literals([type, source]) }})
    {% endfor %}
{% endset %}

{% for plan in plans(loop.index0, leading | map('first') | list + others) %}
{% call view(plan.view) %}
{% set wanted = [evm_decode._is_among(table, contracts), plan.selector and evm_decode._starts_with('logs', plan.selector)] %}
{% set shown = {'address': '_evm_address', 'tx_hash': '_evm_transaction_hash'} if options.hex_text else {} %}
SELECT
    {% for name, _, sql in leading %}
    {{ ', ' if not loop.first }}{{ shown.get(name, sql) }} AS {{ name }}
    {% endfor %}
    {% for column in plan.columns %}
    , {{ column.expression }} AS {{ evm_decode._identifier(column.name) }}
    {% endfor %}
    , {{ extra.block_time[1] }} AS block_time, {{ extra.chain_id[1] }} AS chain_id
    {% for name in others[2:] %}
    , if(_evm_{{ name }} IS NULL, NULL, {{ evm_decode._shown('_evm_' ~ name, 20, true) }}) AS {{ name }}
    {% endfor %}
FROM (
    SELECT block_number AS _evm_block_number, {{ evm_decode._time_of(table, 'block_timestamp') if tables.logs.keeps_time else 'block_timestamp' }} AS _evm_block_timestamp,
        transaction_hash AS _evm_transaction_hash, log_index AS _evm_log_index, contract_address AS _evm_address,
        _evm_fork AS _evm_block_hash, _evm_chain AS _evm_chain_id, decoded_params AS _evm_params
        {% for name in others[2:] %}, {{ name }} AS _evm_{{ name }}{% endfor %}

    {% if stored %}
    FROM {{ evm_decode._identifier(stored) }}
    WHERE {{ evm_decode._is_among_stored(contracts, options.hex_text) }} AND
    {% else %}
    FROM ({{ evm_decode._present(tables.logs, evm_decode._inputs_of(tables, 'logs', options, none, evm_decode._all(wanted)), abis,
        others[2:], options.hex_text, more=evm_decode._hidden_columns(table)) }})
    WHERE
    {% endif %}
        event_name = {{ evm_decode._literal(plan.name) }} AND _evm_signature = {{ evm_decode._literal(plan.signature) }}
        AND _evm_topics = {{ plan.topic_count }} AND ({{ plan.condition }})
)
{% endcall %}
{% endfor %}
{% endfor %}
