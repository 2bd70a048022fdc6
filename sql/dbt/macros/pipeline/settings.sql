{# The one list of the settings that we pin, whatever a profile says. src/clickhouse/settings.rs reads it as JSON.

   Group      Without them                                   Views   dbt's runs   The program
   whole      a join, a set or a shard may lose rows         yes     yes          yes
   meaning    our SQL may mean something else                yes                  yes
   limits     a query may stop early, and succeed                    yes          yes
   plan       a view may read other rows, or be slow         yes
   writes     a write may not be done when it returns                yes          yes #}
{% macro _pinned_settings() %}
    {{ return({
        "whole": {
            "distinct_overflow_mode": "throw",
            "group_by_overflow_mode": "throw",
            "join_overflow_mode": "throw",
            "set_overflow_mode": "throw",
            "skip_unavailable_shards": "0",
            "sort_overflow_mode": "throw",
            "transfer_overflow_mode": "throw",
            "transform_null_in": "0"
        },
        "meaning": {
            "aggregate_functions_null_for_empty": "0",
            "empty_result_for_aggregation_by_empty_set": "0",
            "join_use_nulls": "0",
            "prefer_column_name_to_alias": "0"
        },
        "limits": {
            "limit": "0",
            "offset": "0",
            "read_overflow_mode": "throw",
            "read_overflow_mode_leaf": "throw",
            "result_overflow_mode": "throw",
            "timeout_overflow_mode": "throw",
            "timeout_overflow_mode_leaf": "throw",
            "use_query_cache": "0"
        },
        "plan": {
            "allow_experimental_parallel_reading_from_replicas": "0",
            "any_join_distinct_right_table_keys": "0",
            "apply_mutations_on_fly": "0",
            "bool_false_representation": "false",
            "bool_true_representation": "true",
            "cast_keep_nullable": "0",
            "defer_partition_pruning_after_final": "1",
            "distributed_group_by_no_merge": "0",
            "enable_global_with_statement": "1",
            "final": "0",
            "join_algorithm": "hash",
            "join_default_strictness": "ALL",
            "max_bytes_before_external_group_by": "400000000",
            "max_bytes_before_external_sort": "400000000",
            "output_format_arrow_compression_method": "none",
            "output_format_json_escape_forward_slashes": "0",
            "output_format_json_named_tuples_as_objects": "1",
            "output_format_json_validate_utf8": "0",
            "query_plan_join_swap_table": "0",
            "use_hash_table_stats_for_join_reordering": "0",
            "use_skip_indexes_if_final_exact_mode": "1"
        },
        "writes": {
            "async_insert": "0",
            "data_type_default_nullable": "0",
            "distributed_ddl_output_mode": "none_only_active",
            "distributed_foreground_insert": "1",
            "input_format_allow_errors_num": "0",
            "input_format_allow_errors_ratio": "0"
        }
    }) }}
{% endmacro %}

{# What follows SETTINGS in a view. `known` lists the settings that the server has. #}
{% macro _view_settings(known) -%}
    {%- set pinned = evm_decode._pinned_settings() -%}
    {%- for name, value in dict(dict(pinned.whole, **pinned.meaning), **pinned.plan).items() if name in known -%}
        {{ evm_decode._assignment(name, value) }}{{ '' if loop.last else ', ' if loop.index % 3 else ',\n' }}
    {%- endfor -%}
{%- endmacro %}

{% macro _assignment(name, value) -%}
    {{ name }} = {{ value if (value | string).isdigit() else evm_decode._literal(value | string | trim("'")) }}
{%- endmacro %}
