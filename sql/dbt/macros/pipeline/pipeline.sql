{# The pipeline, which dbt and the program both render. docs/sql has what it comes to for three tables.

   A raw row passes five stages: source, current, abi, decode and present. Each is one or more named queries of a
   single WITH. The macros take a `job`, of which only the first two keys are required:
     table            what describe.sql found
     abis             the registry; see registry.sql
     blocks           a condition that narrows what is read, and so must pass or stop the rows of a block together
     wanted           a condition that picks among the rows that count
     is_sparse        few blocks have a wanted row, so they are looked for first
     extra_columns    names that present.sql offers
     more_columns     further columns, each a name and its SQL
     include_failed   keep the calls that failed
     transactions     the description of a table that has the senders of logs
     hex_text         show addresses and hashes as 0x text
     map_form         SQL around the word MAP, which gives the decoded values another type #}
{% macro _pipeline(job) %}
WITH
{{ evm_decode._inputs(job) }},

-- Decode: the UDF reads each row by its ABI.
_decoded AS (
    {{ evm_decode._decode(job) }}
)

-- Present: the columns that a reader sees.
{{ evm_decode._present(job) }}
SETTINGS {{ job.table.settings }}
{% endmacro %}

{# The first three stages. They end in the query _inputs, which has all that the decoded rows are made from. #}
{% macro _inputs(job) %}
    {% set table, abis = job.table, job.abis %}
    {# The stage abi leaves out other contracts too, which is soon enough for rows that stream. #}
    {% set streams = table.engine.is_local and table.is_read_twice %}
    {% set picks_early = abis.abi or abis.source or job.is_sparse or not streams or evm_decode._knows_spelling(table) %}
    {% set is_listed = abis.listed and not abis.all_contracts and picks_early
        and evm_decode._is_among(table, evm_decode._contract_addresses(abis)) %}
    {% set wanted = evm_decode._all([is_listed, job.wanted]) %}
    {% set blocks = evm_decode._in_blocks_with(table, wanted, job.blocks) if job.is_sparse and wanted else job.blocks %}
    {% set job = dict(job, blocks=blocks or none, wanted=wanted) %}
{{ evm_decode._rows(job) }},

{{ evm_decode._abi(job) }}
{%- endmacro %}

{# The first two stages. They end in the query that `_rows_name` gives. #}
{% macro _rows(job) -%}
    {%- set columns = evm_decode._payload(job.table, evm_decode._optional_columns(job)) -%}
    {%- if job.table.kind == 'logs' -%}
        {{ evm_decode._current(job.table, columns, job.blocks, job.wanted) }}
    {%- else -%}
        {{ evm_decode._calls(job, columns) }}
    {%- endif -%}
{%- endmacro %}

{% macro _rows_name(table) -%}
    {{ '_current' if table.kind == 'logs' else '_calls' }}
{%- endmacro %}

{# The columns of the table that are read only for a job that shows them. #}
{% macro _optional_columns(job) %}
    {% set names = ['from_address', 'gas_used']
        + (['success'] if job.table.kind == 'transactions' else [])
        + ([] if job.transactions else ['tx_from', 'tx_to']) %}
    {% set needs_output = evm_decode._asks_for(job, 'output') or evm_decode._asks_for(job, 'revert') %}
    {{ return(names | select('in', job.extra_columns or []) | list + (['output'] if needs_output else [])) }}
{% endmacro %}

{# Whether a job shows any column of a group that needs work of its own. #}
{% macro _asks_for(job, group) %}
    {% set names = {
        'output': ['decoded_output', 'output_error'],
        'revert': ['revert_name', 'decoded_revert', 'revert_error'],
        'labels': ['contract_name', 'contract_type'],
        'senders': ['tx_from', 'tx_to'],
    }[group] %}
    {{ return(names | select('in', job.extra_columns or []) | list | length > 0) }}
{% endmacro %}
