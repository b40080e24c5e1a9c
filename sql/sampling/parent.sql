JOIN __dbmine_parents AS __dbmine_$parent ON __dbmine_$parent.__dbmine_place = __dbmine_new.$parent
