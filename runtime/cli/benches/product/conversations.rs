use tenon_tests::table::Table;

pub fn run(_: &mut Table) -> anyhow::Result<()> {
    Ok(())
}
