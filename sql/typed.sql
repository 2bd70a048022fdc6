{% from "fronts.sql" import views %}
{% from "typed_plans.sql" import each_plan %}
{% call(job, plan) each_plan() %}
{% call(suffix) views(plan.view) %}
{{ evm_decode._typed(evm_decode._ranged(job, suffix), plan) }}
{% endcall %}
{% endcall %}
