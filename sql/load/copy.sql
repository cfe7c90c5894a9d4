-- Through a manifest, because a bare path is a prefix and would also load its namesakes.
COPY {table} FROM {manifest} IAM_ROLE {role} FORMAT AS PARQUET MANIFEST
