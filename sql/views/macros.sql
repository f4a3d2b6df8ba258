-- The protocol wants a UUID where the lake has a name. A name that is a UUID already stays as it is.
CREATE MACRO uuid_from(digest) AS (digest[1:12] || '5' || digest[14:16] || '8' || digest[18:32])::UUID;
CREATE MACRO protocol_id(organization, project, name) AS CASE WHEN name IS NOT NULL THEN coalesce(
    try_cast(name AS UUID), uuid_from(sha1(concat_ws(chr(31), organization, project, name)))
)::VARCHAR END;

-- Larger values are ids rather than amounts, and would overflow an exact sum.
CREATE MACRO as_number(text) AS
    CASE WHEN abs(try_cast(text AS DOUBLE)) < 1e19 THEN try_cast(text AS DOUBLE) END;

CREATE MACRO merged_metadata(inherited, own) AS
    coalesce(json_merge_patch(coalesce(inherited, '{}'), own)::VARCHAR, inherited);
