-- For psql, as a superuser, once: the database, and its owner, who has no other privilege.
\getenv password OFFBEAT_OWNER_PASSWORD
CREATE ROLE offbeat LOGIN PASSWORD :'password';
CREATE DATABASE offbeat OWNER offbeat;

-- Otherwise a reader could fill the disk with temporary tables.
REVOKE TEMPORARY ON DATABASE offbeat FROM PUBLIC;
