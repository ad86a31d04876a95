-- Keep in the store what went_on.sql found.
UPDATE raw_forgotten SET went_on = true WHERE mark IN (SELECT mark FROM _went_on WHERE is_news);
