{# A model's contracts and ABIs, as the pipeline's `abis`. One ABI that the arguments give holds for all rows. #}
{% macro _abis_of_model(macro, kind, given) %}
    {% set addresses = evm_decode._addresses(macro, 'contract_address', given.contract_address) %}
    {% set registry, source = given.contract_address_ref, given.abi_source_address %}
    {% set abis = {'signatures': {}} %}
    {% if registry %}
        {% do abis.update(listed=evm_decode._listed_in(macro, registry, given.contract_type_filter)) %}
    {% elif addresses %}
        {% do abis.update(listed=evm_decode._listed_addresses(addresses), contracts=evm_decode._address_list(addresses)) %}
    {% endif %}
    {% if given.abi is not none %}
        {% do abis.update(abi=evm_decode._literal(given.abi if given.abi is string else tojson(given.abi))) %}
        {% do evm_decode._check_abi(macro, abis.abi) %}
    {% elif source is string and modules.re.fullmatch('(?i)erc-?(20|721|1155|4626)|weth|known', source) %}
        {% do abis.update(abi=evm_decode._literal(source)) %}
    {% else %}
        {% set entry = 'event' if kind == 'logs' else 'function' %}
        {% set seed = ref(entry ~ '_signatures') %}
        {% set signatures = evm_decode._from(seed) if seed.is_cte else seed %}
        {% do abis.signatures.update({entry: signatures}) %}
        {% if 'revert' in evm_decode._as_list(given.extra_columns) | join %}
            {% do abis.signatures.update(error=evm_decode._optional_seed(macro, 'error_signatures', seed)) %}
        {% endif %}
        {% if source %}
            {% do abis.update(source=evm_decode._literal(evm_decode._addresses(macro, 'abi_source_address', source)[0])) %}
        {% else %}
            {% do abis.update(versions=evm_decode._optional_seed(macro, 'abi_versions', seed)) %}
        {% endif %}
    {% endif %}
    {{ return(abis) }}
{% endmacro %}


{# A typed model has its ABI, but the versions say where its event was indexed in another way. #}
{% macro _versions_for_typed(macro, table) %}
    {% set versions = evm_decode._optional_seed(macro, 'abi_versions', this) %}
    {% set events = (versions or table.upgrades) and evm_decode._optional_seed(macro, 'event_signatures', this) %}
    {{ return({'versions': versions, 'upgrades': table.upgrades, 'signatures': {'event': events}}) }}
{% endmacro %}


{% macro _listed_in(macro, registry, contract_type, column='address') %}
    {% set types = evm_decode._as_list(contract_type) %}
    {% if types and evm_decode._can_query(registry) %}
        {% set seed = adapter.get_relation(registry.database, (evm_decode._node('contracts_factory_registry') or registry).schema, 'contracts_factory_registry') %}
        {% do evm_decode._check_contract_types(macro, types, registry.render(), seed and evm_decode._factories_in(seed)) %}
    {% endif %}
    {{ return(evm_decode._listed(evm_decode._from(registry), column, evm_decode._seed_text('abi_source_address'),
        'contract_type IN (' ~ evm_decode._literals(types) ~ ')' if types else none)) }}
{% endmacro %}


{% macro _named_selectors(abis, kind) %}
SELECT entry.1 AS selector, extract(entry.2, '^.(?:"[a-z]+ |."type":"[a-z]+","name":")([^("]*)') AS name
FROM (SELECT DISTINCT excerpt FROM ({{ evm_decode._excerpts(abis, kind) }}))
ARRAY JOIN _evm_abi_excerpts('{{ kind }}', excerpt) AS entry
WHERE selector != ''
{% endmacro %}


{# One row: each contract with a digest of its ABIs. Where all addresses are decoded, the one contract is empty. #}
{% macro _contract_digests(abis, plan) %}
{% set matches = plan and evm_decode._layout_matches(abis, plan) %}
{% set kinds = ['event', 'function'] if abis.abi else evm_decode._given(abis.signatures) | list %}
SELECT groupArray((contract, digest)) AS contracts FROM (
    {% if abis.abi or abis.source %}
    SELECT contract, toUInt64(ifNull((SELECT sum(entries) FROM ({{ evm_decode._entry_digests(abis, kinds) }})), 0)
        {{ '+ ifNull((SELECT sum(cityHash64(contract, periods)) FROM (' ~ matches ~ ')), 0)' if matches }}) AS digest
    FROM ({{ evm_decode._contract_addresses(abis) if abis.listed else "SELECT '' AS contract" }})
    {% else %}
    {{ evm_decode._abi_digests(abis, kinds) }}
    {% endif %}
)
{% endmacro %}
