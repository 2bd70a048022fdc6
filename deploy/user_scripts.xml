<!-- For the Docker image. The default folder is in the data volume, which would hide a new program. -->
<clickhouse>
    <user_scripts_path>/opt/evm-decode/</user_scripts_path>
</clickhouse>
