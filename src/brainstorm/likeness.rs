//! How alike two pieces of work are, by the words that they share. Words that are rare on the board count most.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

/// Words that say nothing about what a piece of work is.
const FILLER: &str = "a about add after all allow also an and any are as at be been before both but by can do does each \
    end every fix for from get give has have how if implement in instead into is it its just let make may more must \
    my new no not now of on one only or other our out over own part per s should so step support task test than that \
    the their them then there these they this through to two up us use user via we what when where which while \
    who will with without work you your";

/// Words that plans use for the same thing. The first of each group stands for all.
const SYNONYMS: [&str; 24] = [
    "accessibility a11y accessible",
    "authentication auth login signin",
    "configuration config settings preferences",
    "create generate produce",
    "database db",
    "delete remove erase",
    "documentation docs manual",
    "duplicate dedupe deduplicate dedup",
    "error failure fail",
    "export download",
    "fast quick speed faster",
    "folder directory",
    "image picture photo",
    "localization localisation localize locale i18n translate translation language",
    "mobile phone",
    "navigation nav",
    "notify notification alert",
    "page screen",
    "persist save remember",
    "repository repo",
    "retry resend",
    "select choose chosen pick",
    "show display render",
    "update edit modify",
];

const TITLE_WEIGHT: f64 = 3.0;
const GOAL_WEIGHT: f64 = 1.5;

/// Stems, each with its weight.
type Bag = BTreeMap<String, f64>;

/// The words of one piece of work.
pub struct Words {
    title: Bag,
    /// Title and goal.
    head: Bag,
    /// Title, goal and task titles.
    all: Bag,
}

impl Words {
    pub fn new<'a>(title: &str, goal: &str, tasks: impl IntoIterator<Item = &'a str>) -> Self {
        let with = |mut bag: Bag, text: &str, weight: f64| {
            stems(text).into_iter().for_each(|stem| *bag.entry(stem).or_default() += weight);
            bag
        };
        let title = with(Bag::new(), title, TITLE_WEIGHT);
        let head = with(title.clone(), goal, GOAL_WEIGHT);
        let all = tasks.into_iter().fold(head.clone(), |bag, task| with(bag, task, 1.0));
        Self { title, head, all }
    }
}

/// A body of work to compare with.
pub struct Corpus {
    entries: Vec<Words>,
    /// In how many entries each stem occurs.
    spread: HashMap<String, usize>,
}

impl Corpus {
    pub fn new(entries: Vec<Words>) -> Self {
        let mut spread = HashMap::new();
        for stem in entries.iter().flat_map(|words| words.all.keys()) {
            *spread.entry(stem.clone()).or_default() += 1;
        }
        Self { entries, spread }
    }

    /// For each entry, from 0 (nothing in common) to 1 (the same words).
    pub fn likeness(&self, words: &Words) -> impl Iterator<Item = f64> {
        self.entries.iter().map(|entry| self.between(words, entry))
    }

    pub fn between(&self, one: &Words, other: &Words) -> f64 {
        if !one.title.is_empty() && one.title.keys().eq(other.title.keys()) {
            return 1.0;
        }
        // One word in common is a shared subject at most.
        if one.all.keys().filter(|stem| other.all.contains_key(*stem)).nth(1).is_none() {
            return 0.0;
        }
        self.cosine(&one.head, &other.head).max(self.cosine(&one.all, &other.all))
    }

    /// For each entry, how much of a topic it mentions. Only the order of the figures means anything.
    pub fn relevance(&self, topic: &Words) -> impl Iterator<Item = f64> {
        self.entries.iter().map(|entry| self.cosine(&topic.all, &entry.all))
    }

    fn cosine(&self, one: &Bag, other: &Bag) -> f64 {
        let weigh = |stem: &str, weight: f64| weight.sqrt() * self.rarity(stem);
        let length = |bag: &Bag| {
            bag.iter().map(|(stem, weight)| weigh(stem, *weight).powi(2)).sum::<f64>().sqrt()
        };
        let shared = one.iter().filter_map(|(stem, weight)| {
            Some(weigh(stem, *weight) * weigh(stem, *other.get(stem)?))
        });
        match shared.sum::<f64>() {
            product if product > 0.0 => product / (length(one) * length(other)),
            _ => 0.0,
        }
    }

    /// A word that the board lacks counts as one that it has once, or a small board would drown in new words.
    fn rarity(&self, stem: &str) -> f64 {
        let spread = self.spread.get(stem).copied().unwrap_or(1);
        (1.0 + (self.entries.len() + 1) as f64 / spread as f64).ln()
    }
}

fn stems(text: &str) -> HashSet<String> {
    static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));
    static IGNORED: LazyLock<HashSet<String>> =
        LazyLock::new(|| FILLER.split_whitespace().map(stem).collect());
    static SAME: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
        let pairs = |group: &'static str| group.split(' ').zip(group.split(' ').take(1).cycle());
        SYNONYMS
            .into_iter()
            .flat_map(pairs)
            .map(|(word, first)| (stem(word), stem(first)))
            .collect()
    });
    fn stem(word: &str) -> String {
        STEMMER.stem(word).into_owned()
    }
    let stems =
        words(text).into_iter().map(|word| stem(&word)).filter(|stem| !IGNORED.contains(stem));
    stems.map(|stem| SAME.get(&stem).cloned().unwrap_or(stem)).collect()
}

/// Lower-case words. `useLedgerMeta` is three, and in scripts without spaces each pair of characters is one.
fn words(text: &str) -> Vec<String> {
    let is_unspaced = |c: char| matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in text.chars() {
        if is_unspaced(c) {
            spaced.extend(
                [' ', previous, c, ' '].into_iter().filter(|c| *c == ' ' || is_unspaced(previous)),
            );
        } else {
            spaced.extend((c.is_uppercase() && previous.is_lowercase()).then_some(' '));
            spaced.extend(c.to_lowercase());
        }
        previous = c;
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_form_of_a_word_does_not_matter() {
        assert_eq!(stems("Removing the uploadQueues"), stems("delete upload queue"));
        assert_eq!(words("重试上传 API"), ["重试", "试上", "上传", "api"]);
    }
}
