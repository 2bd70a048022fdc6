{# On a model that calls a decoding macro: returns each contract and month whose rows differ, in count or in content,
   from what the model's SQL gives now. Blocks past the table's highest are the next run's work, and do not count.
   The model says which rows it picks, so arguments that repeat that are taken and not used. #}
{% test raw_and_decoded_counts_agree(model, source_table=none, tx_table=none, is_traces=none) %}
    {% set name = 'raw_and_decoded_counts_agree' %}
    {% do evm_decode._picked_arguments(name, kwargs, ['abi_source_address', 'abi', 'all_addresses', 'event_name_filter']) %}
    {% set node = execute and (graph.nodes.get(context.model.attached_node) or evm_decode._fail(name, 'put this test on a model')) %}
    {% set table = node and adapter.get_relation(node.database, node.schema, node.alias) %}
    {% if not table %}
        {{ return('SELECT * FROM ' ~ model ~ ' WHERE 0') }}
    {% endif %}
    {% set template, blocks = evm_decode._template_on(name, node, table), [] %}
    {% set stored = template.jobs[0].stored %}
    {% for job in template.jobs %}
        {# A false claim of lower case loses rows, which this is to find. #}
        {% do job.table.update(lower_case=false) %}
        {% do blocks.append(evm_decode._up_to_stored(job) if stored.has_blocks and evm_decode._highest_blocks(job, stored) else none) %}
    {% endfor %}
    {% set rows = evm_decode._model_rows(template, blocks) %}
    {% set time = evm_decode._stored_time(stored) %}
    {% set keys = {'contract': evm_decode._cell(stored).contract, 'month': "toStartOfMonth(toDateTime(" ~ (time or 0) ~ ", 'UTC'))"} %}
SELECT concat('0x', lower(hex(contract))) AS contract_address, month, model_rows AS raw_rows, stored_rows AS decoded_rows
FROM ({{ evm_decode._differences(stored, rows, evm_decode._shared_columns(stored, rows), stored.rows, keys) }})
{% endtest %}
