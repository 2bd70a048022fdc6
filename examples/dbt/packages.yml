packages:
  - local: ../../sql/dbt
