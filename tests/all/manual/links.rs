//! Links between pages, and to the repository's files.

use super::page::{Page, assert_none};

#[test]
fn every_relative_link_and_anchor_resolves() {
    let (mut faults, mut checked) = (Vec::new(), 0);
    for page in Page::all() {
        for link in page.links.iter().filter(|link| !link.contains(':')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.parent().unwrap().join(file) };
            if !target.exists() {
                faults.push(format!("{}: {link} leads to no file", page.path.display()));
            } else if !anchor.is_empty() && !Page::read(target).anchors.iter().any(|known| known == anchor) {
                faults.push(format!("{}: {link} leads to no heading", page.path.display()));
            }
            checked += 1;
        }
    }
    assert!(checked > 0);
    assert_none(&faults);
}

#[test]
fn the_readme_links_to_every_page_of_the_manual() {
    let readme = Page::read("README.md");
    let pages = Page::all().into_iter().filter(|page| page.path.parent() == Some(&readme.path.with_file_name("docs")));
    let links = pages.map(|page| format!("docs/{}", page.path.file_name().unwrap().display()));
    assert_none(&Vec::from_iter(links.filter(|link| !readme.links.contains(link))));
}
