-- Each resource and scope, with the two resource attributes that users filter by.
CREATE OR REPLACE VIEW _origins AS
SELECT *, resource['service.name'] AS service,
       coalesce(resource['deployment.environment.name'], resource['deployment.environment']) AS env
FROM raw_origins;
