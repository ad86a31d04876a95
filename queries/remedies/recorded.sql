-- Whether the store holds the logs or span events without which no attempt could be seen.
SELECT EXISTS (FROM checks WHERE offers IS NOT NULL OR error_type IS NOT NULL) OR EXISTS (FROM remedies);
