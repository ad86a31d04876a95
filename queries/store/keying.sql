-- Macros that key hashes with the `secret` in the table `hashing`, as ingest/records/keyed.py does. A plain hash of
-- something that the store leaves out would let anyone who has a copy of the store confirm a guess at it.
-- Stores keep the results, so these must never change.
SET VARIABLE secret = (SELECT secret FROM hashing);
CREATE OR REPLACE TEMP MACRO _keyed_hex(text) AS left(sha256(getvariable('secret') || ':' || text), 16);

-- `~`, six digits that tell the secret from others, and the keyed hash.
CREATE OR REPLACE TEMP MACRO _keyed_hash(plain) AS '~' || left(_keyed_hex('id'), 6) || _keyed_hex(plain);

-- Readers identify a record that has no id by a plain hash of all that it held, then `:` and its number among equal
-- records. Any other identity stays as it is, and so does one from an export, which is keyed already.
CREATE OR REPLACE TEMP MACRO _plain_hash(identity) AS regexp_extract(identity, '(?:^|:)([0-9a-f]{32}):\d+(?:@[0-9a-f]+)?$', 1);
CREATE OR REPLACE TEMP MACRO _keyed_identity(identity) AS
    if(contains(identity, ':'), replace(identity, _plain_hash(identity), _keyed_hash(_plain_hash(identity))), identity);

-- The hashes that an AWP audit trail states cover its tasks and error texts.
CREATE OR REPLACE TEMP MACRO _stated_hash(data) AS regexp_extract(data, '"(?:hash|head)": "([0-9a-fA-F]{32,})"', 1);
CREATE OR REPLACE TEMP MACRO _keyed_data(kind, data) AS
    if(kind IN ('audit', 'chain'), replace(data, _stated_hash(data), _keyed_hash(_stated_hash(data))), data);
