-- The statement that makes the view $view: the rows of `_NAME_PART` for each NAME in $producers, under its name.
SELECT format('CREATE OR REPLACE VIEW {} AS {}', $view::VARCHAR, array_to_string(
    list_transform(
        $producers::VARCHAR[],
        lambda name: format('SELECT ''{0}'' AS producer, * FROM _{1}_{2}', name, replace(name, '-', '_'), $part::VARCHAR)
    ),
    ' UNION ALL BY NAME '
));
